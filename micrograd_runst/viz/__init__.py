"""Pictures, pages and explanations. Each is a module or folder here, and a new one joins them:

    dot  network  explanation  explorer/  playground/  charts

They start from a `graph.Graph`, and are made of what is in `survey/`, `folds/` and `drawing/`.
All take their names from `naming` and their reasons from `survey.causes`, and write numbers with
`text`. The pages share `page` and `theme.css`.
"""
