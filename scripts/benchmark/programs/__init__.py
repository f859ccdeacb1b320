"""Small programs that the benchmark times as whole processes. They import as little as they can."""
