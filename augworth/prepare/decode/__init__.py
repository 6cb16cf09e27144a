"""From one file to one sample of the stored shape."""
