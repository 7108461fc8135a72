# The ValidatingPolicy of json.kyverno.io. The lines are explained in descriptions.py.
InLanguage: &language
  compiler jp|cel: The language of the expressions here and below. The default is jp, for JMESPath.
PayloadPolicy:
  <<: *language
  rules []PayloadRule!: Each is judged on its own.
PayloadRule:
  <<: *language
  name string!: The name that results go by.
  context []PayloadVariable: Values that expressions read as $name.
  match PayloadMatch: The payloads that the rule is about. The default is all.
  exclude PayloadMatch: The payloads that it leaves alone.
  identifier string: JMESPath for the payload's name in results.
  feedback []PayloadFeedback: Values to add to each result.
  assert PayloadAssertions!: What must hold.
PayloadVariable:
  <<: *language
  name string!: The variable's name.
  variable any: A value, or an expression in parentheses.
PayloadFeedback:
  <<: *language
  name string!: The name of the result's property.
  value any: A value, or an expression in parentheses.
PayloadMatch:
  <<: *language
  any []any: Assertion trees, of which one must hold.
  all []any: Assertion trees that must all hold.
PayloadAssertions:
  <<: *language
  any []PayloadAssertion: One of these must hold.
  all []PayloadAssertion: These must all hold.
PayloadAssertion:
  <<: *language
  check any!: An assertion tree.
  message string: What a failure says. It may hold variables in double braces.
