"""One module for each kind of view. `kinds.KindModule` says what each offers."""
