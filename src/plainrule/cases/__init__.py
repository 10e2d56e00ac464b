"""Tables, FreeSurfer output and images give cases."""
