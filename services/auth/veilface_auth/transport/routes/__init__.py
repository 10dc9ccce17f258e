"""The routes that edge forwards. A route's docstring is its description in the API's document."""
