"""Pictures, pages and explanations. Each is a module or folder here, and a new one joins them:

    dot  network  explanation  explorer/  playground/  charts

They start from a `graph.Graph`, and are made of what is in `survey/`, `folds/` and `drawing/`.
All write their numbers with `text`, and the pages share `page` and `theme.css`.
"""
