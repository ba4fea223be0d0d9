"""How graphs lie in the device's memory."""
