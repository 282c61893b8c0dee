"""What the tests share. No test file imports another."""

from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parents[1]
STORED = TESTS / "stored"
