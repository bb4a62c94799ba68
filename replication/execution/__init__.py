"""Tasks, and the workers, devices and clusters that compute them."""
