"""Long runs under load and under faults. The tests run short ones."""
