"""Find the transforms, put them in order, fingerprint them and run them."""
