"""Block coordinate descent over the rows of B, on the Gram matrix or on the residuals."""
