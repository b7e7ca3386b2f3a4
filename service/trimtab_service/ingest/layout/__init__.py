"""The step that infers a layout: where a table's header is, and what each column is for."""
