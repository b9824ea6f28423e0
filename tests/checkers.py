"""Other people's judges of a NetCDF file."""

import json
import subprocess

from compliance_checker.runner import CheckSuite, ComplianceChecker


def failed_checks(path, checker, criteria):
    CheckSuite.load_all_available_checkers()
    report = path.with_suffix(".json")
    _, crashed = ComplianceChecker.run_checker(
        str(path), [checker], 0, criteria, output_filename=str(report), output_format="json"
    )
    assert not crashed
    checks = json.loads(report.read_text())[checker]
    levels = ["high"] if criteria == "lenient" else ["high", "medium", "low"]
    assert checks["possible_points"] > 20
    results = [check for level in levels for check in checks[f"{level}_priorities"]]
    return [(check["name"], check["msgs"]) for check in results if check["value"][0] < check["value"][1]]


def cdo(path, *operators):
    result = subprocess.run(["cdo", "-s", *operators, path], capture_output=True, text=True, check=True)
    assert "arning" not in result.stderr + result.stdout
    return result.stdout.split()
