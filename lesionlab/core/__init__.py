"""What every layer needs: errors, compilation, random streams and progress."""
