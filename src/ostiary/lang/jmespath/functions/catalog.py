"""Every function, by name. `FUNCTIONS` are those of `{{ }}` variables; an assertion tree has them all."""

from ostiary.lang.jmespath.functions import arithmetic, community, documents, standard, strings, times

FUNCTIONS = {
    function.name: function
    for family in (standard, arithmetic, documents, strings, times)
    for function in family.FUNCTIONS
}
ALL_FUNCTIONS = FUNCTIONS | {function.name: function for function in community.FUNCTIONS}
