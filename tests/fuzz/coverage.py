import inspect

import atheris


def instrument(namespace, module):
    """One by one: atheris's import hook does not reach an editable installation."""
    for member in vars(namespace).values():
        member = getattr(member, "__func__", None) or getattr(member, "fget", member)
        if getattr(member, "__module__", None) == module.__name__:
            if inspect.isfunction(member):
                atheris.instrument_func(member)
            elif inspect.isclass(member):
                instrument(member, module)
