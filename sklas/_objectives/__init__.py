"""What each method minimises. The training loop knows none of them."""
