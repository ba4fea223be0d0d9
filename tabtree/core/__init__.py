"""What every model shares: the contract, the trained model and its file, bags and calibration."""
