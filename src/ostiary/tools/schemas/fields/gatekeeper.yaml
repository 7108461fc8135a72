# Gatekeeper's templates, constraints, mutators and settings.
ConstraintTemplate:
  crd TemplateCrd!: The kind of constraint that the template defines.
  targets []TemplateTarget!: The template's code. There is exactly one target.
TemplateCrd:
  spec TemplateCrdSpec!: The constraints' names and parameters.
TemplateCrdSpec:
  names TemplateNames!: What the constraints are called.
  validation TemplateValidation: The parameters that they take.
TemplateNames:
  kind string!: The constraints' kind. The template's name is this in lower case.
  shortNames []string: Short names for kubectl.
  listKind string: Has no effect. It follows from the kind.
  plural string: Has no effect. It follows from the kind.
  singular string: Has no effect. It follows from the kind.
TemplateValidation:
  openAPIV3Schema any: The schema of a constraint's spec.parameters.
  legacySchema boolean = false, or true before v1: Whether the schema may leave types out, and lets unknown parameters through.
TemplateTarget:
  target GatekeeperTarget!: What the code is about.
  rego string: A Rego module with a violation rule. It reads input.review and input.parameters.
  libs []string: Rego modules that it imports from data.lib.
  code []TemplateCode: The code by engine. If there is CEL as well as Rego, the CEL runs.
  operations []AnyOperation: The kinds of request. The default is CREATE and UPDATE.
GatekeeperTarget: [admission.k8s.gatekeeper.sh]
TemplateCode:
  engine K8sNativeValidation|Rego!: The language. K8sNativeValidation is CEL.
  source TemplateSource!: The code.
TemplateSource:
  rego string: For Rego, a module with a violation rule.
  libs []string: For Rego, the modules that it imports.
  version v0|v1: For Rego, the version of the language.
  validations []Validation: For CEL, tests that must all be true. They read variables.params and variables.anyObject.
  variables []Variable: For CEL, named expressions.
  matchConditions []MatchCondition: For CEL, tests that must all be true for the code to apply.
  matchCondition []MatchCondition: Another spelling of matchConditions.
  failurePolicy FailurePolicy: For CEL, whether an error denies the request. The default is Fail.
  generateVAP boolean: Not needed. The screen runs the code in the API server.

Constraint:
  match GatekeeperMatch: The objects that the constraint is about.
  parameters any: Values for the template's code.
  enforcementAction deny|warn|dryrun|scoped: What a violation does. The default is deny, and dryrun only reports.
  scopedEnforcementActions []ScopedAction: With scoped, the action at each enforcement point.
ScopedAction:
  action deny|warn|dryrun!: What a violation does.
  enforcementPoints []EnforcementPoint!: Where it does so.
EnforcementPoint:
  name *|validation.gatekeeper.sh|audit.gatekeeper.sh|gator.gatekeeper.sh|vap.k8s.io!: Admission, the scan, tests, or all.
GatekeeperMatch:
  kinds []GroupKinds: The kinds. The default is all.
  scope Scope: Matches only namespaced, or only cluster-scoped, objects.
  namespaces []string: Matches only in these namespaces, which may start or end with *.
  excludedNamespaces []string: Namespaces to leave out.
  labelSelector LabelSelector: The object's labels.
  namespaceSelector LabelSelector: The labels of its namespace.
  name string: The object's name, which may start or end with *.
  source All|Original|Generated: Real objects, those that an ExpansionTemplate generates, or both. The default is All.
GroupKinds:
  apiGroups []string: API groups. The core group is "", and "*" is any.
  kinds []string: Kinds, such as Pod, or "*".

Located: &located
  match GatekeeperMatch: The objects to change.
  location string!: "The field to change, such as spec.containers[name: *].imagePullPolicy."
Mutator: &mutator
  <<: *located
  applyTo []ApplyTo!: The kinds that have this field.
ApplyTo:
  groups []string!: API groups, with no wildcards. The core group is "".
  versions []string!: API versions.
  kinds []string!: Kinds.
  operations []CREATE|UPDATE|*: The kinds of request. The default is both.
Tested: &tested
  pathTests []PathTest: Parts of the location that must, or must not, exist already.
PathTest:
  subPath string!: The start of the location.
  condition MustExist|MustNotExist!: What must be true of it.
Assign:
  <<: *mutator
  parameters AssignParameters!: The value to set.
AssignParameters:
  assign Assigned!: The value.
  <<: *tested
Assigned:
  value any: A fixed value. Give this, fromMetadata or externalData.
  fromMetadata FromMetadata: A value from the object's metadata.
  externalData ExternalData: A value from a Provider.
ExternalData:
  provider string!: The Provider's name.
  dataSource ValueAtLocation|Username: What is sent as the key. The default is ValueAtLocation, and AssignMetadata needs Username.
  failurePolicy Fail|Ignore|UseDefault: Whether a failure denies, changes nothing, or assigns the default. The default is Fail.
  default string: The value for UseDefault.
FromMetadata:
  field name|namespace!: The field to copy.
AssignMetadata:
  <<: *located
  parameters MetadataParameters!: The label or annotation to add, if it is absent.
MetadataParameters:
  assign Assigned!: Its text.
ModifySet:
  <<: *mutator
  parameters SetParameters!: The items to add to the list, or to remove from it.
SetParameters:
  operation merge|prune: Whether the items are added or removed. The default is merge.
  values SetValues!: The items.
  <<: *tested
SetValues:
  fromList []any!: The items.
AssignImage:
  <<: *mutator
  parameters ImageParameters!: The parts of the image to replace.
ImageParameters:
  assignDomain string: The registry's host.
  assignPath string: The repository.
  assignTag string: A tag that starts with a colon, or a digest that starts with @.
  <<: *tested

ExpansionTemplate:
  applyTo []ExpandedKinds!: The kinds of the workloads.
  templateSource string!: The field that holds the template, such as spec.template.
  generatedGVK GeneratedKind!: The kind of the object that is made from it.
  enforcementAction string: One of deny, warn and dryrun, to take the place of a constraint's own action.
ExpandedKinds:
  groups []string!: API groups, with no wildcards. The core group is "".
  versions []string!: API versions.
  kinds []string!: Kinds.
GeneratedKind:
  group string: The API group.
  version string!: The API version.
  kind string!: The kind.

Provider:
  url string!: Where the requests go. The flag --allow-http must list it.
  timeout integer: The seconds to wait, up to the limit for any lookup.
  caBundle string: The PEM certificates that the server's is checked against, in base64.
  insecureTLSSkipVerify boolean: Leaves the server's certificate unchecked.

Config:
  sync Sync: The objects that Rego finds in data.inventory.
  match []ProcessExclusion: Namespaces to leave out.
  validation Traces: Has no effect.
  readiness Readiness: Has no effect.
Sync:
  syncOnly []SyncedKind: Their kinds.
SyncedKind:
  group string: The API group.
  version string!!: The API version.
  kind string!!: The kind.
ProcessExclusion:
  processes []*|audit|webhook|mutation-webhook|sync: What leaves the namespaces out.
  excludedNamespaces []string: The namespaces, which may start or end with *.
Traces:
  traces any: Has no effect, since it is about Gatekeeper's log.
Readiness:
  statsEnabled boolean: Has no effect, since it is about Gatekeeper's log.
SyncSet:
  gvks []SyncedKind!!: The kinds of the objects that Rego finds in data.inventory.
