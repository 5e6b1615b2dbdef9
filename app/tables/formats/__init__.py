"""Each format of file, split into a `Sheet` of cells that have no types yet, and written back."""
