"""Where runs are kept, and the disposable cache. No torch."""
