"""What every layer may use: files, the cache, progress, threads and tables."""
