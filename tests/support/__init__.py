"""What the tests share: throwaway repositories, the real command, terminals and small servers."""
