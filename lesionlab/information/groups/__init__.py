"""What groups of three or more neurons share."""
