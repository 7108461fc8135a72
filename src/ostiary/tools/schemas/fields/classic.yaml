# Kyverno's classic API, the group kyverno.io.
Policy:
  rules []Rule!: The rules, which run in order. Each validates, mutates, generates or verifies images.
  admission boolean = true: Whether the policy runs on requests.
  background boolean = true: Whether the scan reports on objects that exist already.
  applyRules All|One: With One, the first rule that passes or fails is the last to run.
  emitWarning boolean = false: Whether a failure that is only audited also warns the user.
  failurePolicy FailurePolicy: The older place of webhookConfiguration.failurePolicy.
  validationFailureAction FailureAction = Audit: The action of rules that have no failureAction.
  validationFailureActionOverrides []ActionOverride: Other actions in some namespaces, for rules that have no failureAction.
  generateExisting boolean: The default of each rule's generate.generateExisting.
  generateExistingOnPolicyUpdate boolean: Not supported. Use generateExisting.
  mutateExistingOnPolicyUpdate boolean: The default of each rule's mutate.mutateExistingOnPolicyUpdate.
  useServerSideApply boolean: Whether generated objects are written by server-side apply.
  schemaValidation boolean: Has no effect, here or in Kyverno.
  webhookConfiguration ClassicWebhook: How the API server calls Ostiary for this policy.
  webhookTimeoutSeconds integer: The older place of webhookConfiguration.timeoutSeconds.
FailureAction: [Audit, Enforce, audit, enforce]
ActionOverride:
  action FailureAction!: The action in these namespaces.
  namespaces []string: Their names, which may hold * and ?.
  namespaceSelector LabelSelector: Their labels.
ClassicWebhook:
  failurePolicy FailurePolicy: Whether an error or an outage denies the request. The default is Fail.
  timeoutSeconds integer: How long the API server waits, from 1 to 30.
  matchConditions []MatchCondition: CEL tests that must all be true for the policy to run on a request.

Rule:
  name string!!: Names the rule in messages, reports, tests and exceptions.
  match Match!!: The requests that the rule is about.
  exclude Match: Requests to leave out, even if they match.
  context []ContextEntry: Named values for {{ }} variables. Each is loaded only when something reads it.
  preconditions Conditions or []Condition: The rule is skipped unless these hold.
  celPreconditions []MatchCondition: The rule is skipped unless these CEL tests are all true.
  validate Validate: Judges the object.
  mutate Mutate: Changes the object, or other objects that exist.
  generate Generate: Creates other objects.
  verifyImages []ImageRequirement: Checks the signatures and attestations of images.
  imageExtractors {}[]ImageExtractor: By kind, where a custom resource keeps its images.
  reportProperties {}string: Properties for the rule's results in reports. They may hold variables.
  skipBackgroundRequests boolean = true: Whether writes by Ostiary's controller leave the rule untriggered.

Filter: &filter
  resources ResourceFilter: The objects to match. Every part that is given must hold.
  subjects []Subject: Matches requests by one of these users, groups or service accounts.
  roles []string: Matches users bound to one of these Roles, written as namespace:name.
  clusterRoles []string: Matches users bound to one of these ClusterRoles.
Match:
  any []Filter: Matches if one of these filters does.
  all []Filter: Matches if all of these filters do.
  <<: *filter
ResourceFilter:
  kinds []string: Kinds such as Pod, apps/v1/Deployment or Pod/exec.
  name string: The older form of names.
  names []string: Object names, which may hold * and ?.
  namespaces []string: Namespace names, which may hold * and ?.
  annotations {}string: Annotations that must be there. Keys and values may hold * and ?.
  selector LabelSelector: The object's labels.
  namespaceSelector LabelSelector: The labels of its namespace.
  operations []Operation: The kinds of request.
Subject:
  kind User|Group|ServiceAccount!: What the name is of.
  name string!: The name, which may hold * and ?.
  namespace string: A service account's namespace.
  apiGroup string: Has no effect.

Conditions:
  any []Condition: One of these must hold.
  all []Condition: All of these must hold.
Condition:
  key any: The left side, often a {{ }} variable.
  operator Operator!: How the two sides are compared.
  value any: The right side.
  message string: Added to the rule's message when this condition decides.
Operator:
  [Equals, NotEquals, Equal, NotEqual, AnyIn, AllIn, AnyNotIn, AllNotIn, In, NotIn,
   GreaterThan, GreaterThanOrEquals, LessThan, LessThanOrEquals,
   DurationGreaterThan, DurationGreaterThanOrEquals, DurationLessThan, DurationLessThanOrEquals]

ContextEntry:
  name string!!: Variables read the value under this name.
  variable ContextVariable: A value that is written here, or computed from others.
  configMap ConfigMapEntry: A ConfigMap.
  apiCall ApiCall: The reply of the API server, or of a service.
  globalReference GlobalReference: The data of a GlobalContextEntry.
  imageRegistry RegistryEntry: An image's manifest and configuration.
ContextVariable:
  value any: The value, which may hold variables.
  jmesPath string: A query on value or, with none, on the rule's other names.
  default any: Used when the result is null.
ConfigMapEntry:
  name string!!: The ConfigMap's name.
  namespace string: Its namespace.
Call: &call
  urlPath string: A path of the API server. Give this or service.
  service Service: An HTTP service that the installation allows.
  method GET|POST = GET: The HTTP method.
  data []Pair: The fields of a POST's JSON body.
ApiCall:
  <<: *call
  jmesPath string: A query on the reply.
  default any: Used when the call fails.
Service:
  url string!!: The service's address.
  caBundle string: The certificates to trust, in PEM.
  headers []Pair: HTTP headers to send.
Pair:
  key string!: The name.
  value any: The value.
GlobalReference:
  name string!!: The entry's name, or entry.projection.
  jmesPath string: A query on its data.
RegistryEntry:
  reference string!!: The image.
  jmesPath string: A query on its data.
  imageRegistryCredentials RegistryAccess: How to reach the registry.

Judgement: &judgement
  pattern any: The shape that the object must have. Values may hold wildcards and operators, and keys anchors such as =().
  anyPattern []any: Patterns of which the object must fit one.
  deny Deny: Fails when its conditions hold.
  foreach []CheckLoop: Judges each item of a list.
Validate:
  message string: What the user is told on a failure. It may hold variables.
  failureAction FailureAction: Enforce denies the request, and Audit only reports it.
  failureActionOverrides []ActionOverride: Other actions in some namespaces.
  allowExistingViolations boolean = true: Whether an object that fails already may still be updated.
  <<: *judgement
  podSecurity PodSecurity: Holds Pods to a Pod Security Standard.
  cel CelCheck: Judges with CEL expressions.
  assert any: An assertion tree about the request.
  manifests SignedManifests: Requires the object to be a signed manifest.
SignedManifests:
  attestors []AttestorSet: Who must have signed. Every set must be satisfied.
  annotationDomain string: The prefix of the signature's annotations. The default is cosign.sigstore.dev.
  ignoreFields []IgnoredFields: Fields that may differ from the manifest.
  repository string: A signed image that holds the manifests.
  dryRun ManifestDryRun: The API server's defaults are allowed for with no dry run.
IgnoredFields:
  fields []string: Paths such as spec.replicas, which may hold *.
  objects []ObjectPattern: The objects in which they may differ. The default is all.
ObjectPattern:
  group string: The API group.
  version string: The API version.
  kind string: The kind.
  namespace string: The namespace.
  name string: The name.
ManifestDryRun:
  enable boolean: Only gives a warning.
  namespace string: Has no effect.
Deny:
  conditions Conditions or []Condition: When to fail. With none, every matching request fails.
Loop: &loop
  list string!: A JMESPath query for the list. Each item is read as element.
  context []ContextEntry: Named values, loaded for each item.
  preconditions Conditions or []Condition: An item is skipped unless these hold.
CheckLoop:
  <<: [*loop, *judgement]
  elementScope boolean: Whether a pattern starts from the item. If false, it starts from the whole object.
PodSecurity:
  level privileged|baseline|restricted!: The standard.
  version string: A Kubernetes version such as v1.30. The default is latest.
  exclude []ExcludedControl: The controls to lift.
ExcludedControl:
  controlName string!: The control's name in the standard, such as Capabilities.
  images []string: Lifts it only for containers with these images, which may hold * and ?.
  restrictedField string: Lifts it only for this field.
  values []any: The values that the field may then have.
CelCheck:
  expressions []Validation: Tests that must all be true.
  variables []Variable: Named expressions.
  paramKind ParamKind: The kind of the object that expressions read as params.
  paramRef ParamRef: Which object that is.
  auditAnnotations []AuditAnnotation: Annotations for the API server's audit log.
  generate boolean = false: Not needed. The screen runs the rule in the API server.

Edit: &edit
  patchStrategicMerge any: A part of an object to merge in. Keys may have anchors, such as +() to add only what is absent.
  patchesJson6902 string: A list of JSON patch operations, as YAML text.
  foreach []EditLoop: Makes a change for each item of a list.
Mutate:
  <<: *edit
  targets []Target: Stored objects to change, in place of the request's object.
  mutateExistingOnPolicyUpdate boolean: Whether the targets are also changed when the policy is.
EditLoop:
  <<: [*loop, *edit]
  order Ascending|Descending: The order in which the items are taken.
Target:
  apiVersion string: The targets' API version.
  kind string!: Their kind.
  namespace string: Their namespace.
  name string: Their name, which may hold * and ?.
  uid string: Their UID.
  selector LabelSelector: Their labels.
  context []ContextEntry: Named values, loaded for each target.
  preconditions Conditions or []Condition: A target is left alone unless these hold. They read it as target.

Generated: &generated
  apiVersion string: The new object's API version.
  kind string: Its kind.
  namespace string: Its namespace.
  name string: Its name.
  uid string: Has no effect. The API server gives each object its UID.
  data any: Its content, which may hold variables.
  clone Clone: An object to copy.
  cloneList CloneList: Several objects to copy, each under its own name.
Generate:
  <<: *generated
  foreach []GenerateLoop: Generates an object for each item of a list.
  synchronize boolean: Whether generated objects follow changes to the rule, the trigger and the source.
  generateExisting boolean: Whether objects that exist already trigger the rule too.
  orphanDownstreamOnPolicyDelete boolean: Whether generated objects stay when the policy is deleted.
GenerateLoop:
  <<: [*loop, *generated]
Clone:
  namespace string: The source's namespace.
  name string: Its name.
CloneList:
  namespace string: The sources' namespace.
  kinds []string: Their kinds, such as v1/Secret.
  selector LabelSelector: Their labels.

ImageExtractor:
  path string!: Where the images are, such as /spec/steps/*/image.
  value string: The field under that path that holds the image.
  name string: The name of this group of images in the images variable.
  key string: The field that tells one image from another.
  jmesPath string: A query that turns the field's text into an image reference.
ImageRequirement:
  imageReferences []string: The images to check, which may hold * and ?.
  skipImageReferences []string: Images to leave out.
  attestors []AttestorSet: Who must have signed. Every set must be satisfied.
  attestations []RequiredAttestation: The signed statements that must exist.
  validate AttestationCheck: A judgement across the named attestations.
  type Cosign|SigstoreBundle|Notary: The form of the signatures.
  mutateDigest boolean = true: Whether a tag is pinned to its digest.
  verifyDigest boolean = true: Whether an image must have a digest.
  required boolean = true: Whether every matching image must be verified.
  useCache boolean = true: Whether a recent verification counts.
  failureAction FailureAction: Enforce denies the request, and Audit only reports it.
  repository string: Where the signatures are, if not beside the image.
  imageRegistryCredentials RegistryAccess: How to reach the registry.
  cosignOCI11 boolean: Has no effect. Referrers are always looked for.
  image string: The older form of imageReferences.
  key string: The older form of an attestor's keys.publicKeys.
  roots string: The older form of an attestor's keyless.roots.
  subject string: The older form of an attestor's keyless.subject.
  issuer string: The older form of an attestor's keyless.issuer.
  additionalExtensions {}string: The older form of an attestor's keyless.additionalExtensions.
  annotations {}string: The older form of an attestor's annotations.
AttestationCheck:
  deny Deny: Fails when its conditions hold.
  message string: What the user is then told.
RequiredAttestation:
  name string: The name under which validate reads it.
  type string: Its predicate type.
  predicateType string: The older form of type.
  attestors []AttestorSet: Who must have signed it.
  conditions []Conditions: What its predicate must say.
AttestorSet:
  count integer: How many of the entries must have signed. The default is all.
  entries []Attestor!: The signers.
Attestor:
  keys KeySigner: A signer known by a public key.
  certificates CertificateSigner: A signer known by a certificate.
  keyless KeylessSigner: A signer known by an OIDC identity.
  attestor AttestorSet: A further set of signers.
  annotations {}string: Annotations that the signature must carry.
  repository string: Where the signatures are, if not beside the image.
  signatureAlgorithm Hash: The hash. The default is sha256.
Logged: &logged
  rekor Rekor: The transparency log of signatures.
  ctlog CertificateLog: The transparency log of certificates.
KeySigner:
  publicKeys string: One or more keys in PEM, or k8s://namespace/name.
  secret KeySecret: A Secret that holds the key.
  kms string: The key's URL, which starts with awskms://, gcpkms://, azurekms://, hashivault:// or k8s://.
  signatureAlgorithm Hash: The hash. The default is sha256.
  <<: *logged
KeySecret:
  name string!: The Secret's name.
  namespace string: Its namespace.
CertificateSigner:
  cert string: The signer's certificate, in PEM.
  certChain string: The certificates that it must lead to, in PEM.
  <<: *logged
KeylessSigner:
  subject string: The identity, which may hold * and ?.
  issuer string: Its OIDC issuer, which may hold * and ?.
  subjectRegExp string: A regular expression for the identity.
  issuerRegExp string: A regular expression for the issuer.
  roots string: The root certificates to trust, in PEM.
  additionalExtensions {}string: Extensions that the certificate must have.
  <<: *logged
Rekor:
  url string: The log's address.
  ignoreTlog boolean: Accepts a signature that is not in the log.
  pubkey string: The log's key, in PEM.
CertificateLog:
  ignoreSCT boolean: Accepts a certificate with no proof of being logged.
  pubkey string: The log's key, in PEM.
  tsaCertChain string: The certificates of a timestamp authority, in PEM.

CleanupPolicy:
  match Match!!: The objects to delete.
  exclude Match: Objects to keep, even if they match.
  context []ContextEntry: Named values for the conditions.
  conditions Conditions or []Condition: An object is kept unless these hold. They read it as target.
  schedule string!!: When to delete, in cron syntax.
  deletionPropagationPolicy Propagation: What becomes of the objects that a deleted one owns.

ClassicException:
  exceptions []ExemptedRules!!: The rules to lift.
  match Match!!: The requests to lift them from.
  conditions Conditions or []Condition: The exception counts only if these hold.
  podSecurity []ExcludedControl: Lifts only these controls of a podSecurity rule.
  background boolean: Whether the exception counts in the scan too. The default is true.
ExemptedRules:
  policyName string!: A ClusterPolicy's name, or namespace/name for a Policy.
  ruleNames []string!: Its rules, which may hold * and ?.

GlobalContextEntry:
  kubernetesResource WatchedResource: Objects to keep a list of. Give this or apiCall.
  apiCall RepeatedCall: A call whose reply is kept.
  projections []Projection: Named queries on the data.
WatchedResource:
  group string: The API group.
  version string!!: The API version.
  resource string!!: The plural name, such as deployments.
  namespace string: One namespace. The default is all.
RepeatedCall:
  <<: *call
  refreshInterval string = 10m: How often the call is made.
  retryLimit integer = 3: How often a failed call is tried.
Projection:
  name string!!: Policies read it as entry.name.
  jmesPath string!!: The query.
