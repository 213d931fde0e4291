# Test doubles, test jobs and the test runs.
