"""Whether a prediction can be acted on, judged from its row's readings and from how much the model leans on each."""
