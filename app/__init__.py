import gc

# Start-up makes many objects and no garbage. Each front turns collection back on in its own way.
gc.disable()
