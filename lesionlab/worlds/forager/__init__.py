"""The forager world of Segev et al.: evolved binary controllers, and experiments on them."""
