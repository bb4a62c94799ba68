"""Published values, and the rules that judge ours against them."""
