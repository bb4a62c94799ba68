"""Records of finished work, and the keys under which they are found."""
