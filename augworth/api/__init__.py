"""The Python interface: what `import augworth` offers."""
