"""What commands changed in the layer, and which of it lands."""
