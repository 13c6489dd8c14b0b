"""The experiments of both papers: every table and figure, with the printed numbers beside ours."""
