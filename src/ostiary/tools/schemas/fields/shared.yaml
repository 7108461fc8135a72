# The parts that several dialects spell alike. `descriptions.py` explains the notation.
Metadata:
  name string: The object's name.
  namespace string: The object's namespace, if its kind has one.
  labels {}string: Labels, by which the object can be selected.
  annotations {}string: Notes for people and tools. Reports show policies.kyverno.io/severity and policies.kyverno.io/category.

Operation: [CREATE, UPDATE, DELETE, CONNECT]
AnyOperation: [CREATE, UPDATE, DELETE, CONNECT, "*"]
FailurePolicy: [Fail, Ignore]
Propagation: [Foreground, Background, Orphan]
Hash: [sha224, sha256, sha384, sha512]
Action: [Deny, Warn, Audit]
Scope: [Cluster, Namespaced, "*"]
Reinvocation: [Never, IfNeeded]

LabelSelector:
  matchLabels {}string: Labels that must all be there, with these values.
  matchExpressions []LabelRequirement: Tests of labels that must all hold.
LabelRequirement:
  key string!: The label to test.
  operator In|NotIn|Exists|DoesNotExist!: How to test it.
  values []string: The values for In and NotIn.

MatchResources: &match-resources
  resourceRules []ResourceRule: The resources to match. One matching entry is enough.
  excludeResourceRules []ResourceRule: Resources to leave out, even if resourceRules has them.
  namespaceSelector LabelSelector: Matches only in namespaces with these labels.
  objectSelector LabelSelector: Matches only if the new or the old object has these labels.
  matchPolicy Exact|Equivalent: With Exact, a request in another API version is not matched. The default is Equivalent.
TargetResources:
  <<: *match-resources
  expression string: CEL that gives the objects to change. Without it, all that resourceRules names are listed.
ResourceRule:
  apiGroups []string!: API groups, such as apps. The core group is "", and "*" is any.
  apiVersions []string!: API versions, such as v1, or "*".
  resources []string!: Plural names in lower case, such as pods or pods/exec, or "*".
  operations []AnyOperation: The kinds of request. The default is CREATE and UPDATE.
  resourceNames []string: Matches only objects with these names.
  scope Scope: Matches only namespaced, or only cluster-scoped, objects.

MatchCondition:
  name string: Names the condition in errors and explanations.
  expression string!: CEL that must be true for the policy to apply.
Variable:
  name string!: Later expressions read it as variables.NAME.
  expression string!: CEL for its value. It runs only when something reads it.
Validation:
  expression string!: CEL that is true of a good request. It reads object, oldObject, request, namespaceObject and variables.
  message string: What the user is told when the expression is false.
  messageExpression string: CEL that gives the message. If it fails, message is used.
  reason Unauthorized|Forbidden|Invalid|RequestEntityTooLarge: The status reason of a denial.
AuditAnnotation:
  key string!: The annotation's key.
  valueExpression string!: CEL that gives its text, or null to leave it out.
Mutation:
  patchType ApplyConfiguration|JSONPatch!: Which of the two other fields holds the change.
  applyConfiguration MergeExpression: A part of an object, which is merged into the object.
  jsonPatch PatchExpression: A list of JSON patch operations.
MergeExpression:
  expression string!: "CEL such as Object{metadata: Object.metadata{labels: {'team': 'shop'}}}."
PatchExpression:
  expression string!: "CEL such as [JSONPatch{op: 'add', path: '/spec/replicas', value: 3}]."

ParamKind:
  apiVersion string!: The API version of the parameter objects.
  kind string!: Their kind.
ParamRef:
  name string: The parameter object's name. Give this or selector.
  namespace string: Its namespace. The default is that of the request.
  selector LabelSelector: The policy runs once for each object with these labels.
  parameterNotFoundAction Allow|Deny: What happens when there is no such object. The default is Deny.

RegistryAccess:
  allowInsecureRegistry boolean: Asks to reach the registry without TLS.
  providers []string: Of default, amazon, azure, google and github, those whose registries get Ostiary's own identity. Not in a namespaced policy.
  secrets []string: The names of image pull Secrets.
