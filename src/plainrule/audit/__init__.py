"""What an auditor asks: is a rule set sound, what does a new version change, and who was told what."""
