"""Scripts that regenerate each paper's figures and numbers."""
