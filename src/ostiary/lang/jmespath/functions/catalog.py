"""Every function, by name."""

from ostiary.lang.jmespath.functions import arithmetic, documents, standard, strings, times

FUNCTIONS = {
    function.name: function
    for family in (standard, arithmetic, documents, strings, times)
    for function in family.FUNCTIONS
}
