"""The simulated fleet that the accuracy studies share."""

import argparse


def fleet_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--years", type=int, nargs=2, default=(2005, 2015))
    parser.add_argument("--floats", type=int, default=3500, help="at the end of the period")
    parser.add_argument("--seed", type=int, default=7)
    return parser
