"""The manual, which the appliance serves."""
