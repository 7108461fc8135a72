# Kyverno's CEL policies, the group policies.kyverno.io.
CelPolicy: &policy
  matchConstraints MatchResources: The requests that the policy is about.
  matchConditions []MatchCondition: CEL tests that must all be true for the policy to apply.
  variables []Variable: Named expressions. Each may read those before it.
  auditAnnotations []AuditAnnotation: Values to record with each result.
  webhookConfiguration CelWebhook: How the API server calls Ostiary for this policy.
CelWebhook:
  timeoutSeconds integer: How long the API server waits, from 1 to 30.
Enabled:
  enabled boolean = true: Turns it on or off.
Disabled:
  enabled boolean = false: Turns it on or off.
Switch:
  enabled boolean: Turns it on or off.
Mode: [Kubernetes, JSON]
Evaluation: &evaluation
  mode Mode: With JSON, the policy is about any JSON payload and not about requests.
  admission Enabled: Whether the policy runs on requests.
  background Enabled: Whether the scan reports on objects that exist already.
Autogen: &autogen
  podControllers PodControllers: The Pod controllers to which a policy for Pods also applies.
PodControllers:
  controllers []string: Plural names such as deployments, or RESOURCE.VERSION.GROUP for a custom one. The default is all built-in ones, and an empty list is none.

Judging: &judging
  <<: *policy
  validations []Validation: Tests that must all be true.
  validationActions []Action: What a failure does. Deny refuses the request, Warn tells the user, and Audit only reports. The default is Deny.
  failurePolicy FailurePolicy: Whether an error or an outage denies the request. The default is Fail.
  evaluation Evaluation: When the policy runs.
ValidatingPolicy:
  <<: *judging
  autogen ValidatingAutogen: What is derived from the policy.
ValidatingAutogen:
  <<: *autogen
  validatingAdmissionPolicy Switch: Not needed. The screen runs the policy in the API server.

MutatingPolicy:
  <<: *policy
  mutations []Mutation!: The changes, which are made in order.
  reinvocationPolicy Reinvocation: With IfNeeded, the policy runs again after others change the object.
  failurePolicy FailurePolicy: Whether an error or an outage denies the request. The default is Fail.
  evaluation MutatingEvaluation: When the policy runs.
  autogen MutatingAutogen: What is derived from the policy.
  targetMatchConstraints TargetResources: Stored objects to change, in place of the request's object.
  targetMatchConditions []MatchCondition: A target is left alone unless these are all true.
MutatingEvaluation:
  <<: *evaluation
  mutateExisting Disabled: Whether stored objects are changed too.
  skipBackgroundRequests boolean = true: Whether writes by Ostiary's controller leave the policy untriggered.
  useServerSideApply boolean: Whether an applyConfiguration may replace lists and maps that cannot be merged.
MutatingAutogen:
  <<: *autogen
  mutatingAdmissionPolicy Switch: Not needed. Ostiary runs the policy itself.

GeneratingPolicy:
  <<: *policy
  generate []Generation!: What to create.
  evaluation GeneratingEvaluation: When the policy runs, and what becomes of the objects.
  useServerSideApply boolean: Whether generated objects are written by server-side apply.
GeneratingEvaluation:
  admission Enabled: Whether requests trigger the policy.
  generateExisting Disabled: Whether objects that exist already trigger it too.
  synchronize Disabled: Whether generated objects follow changes to the policy, the trigger and the source.
  orphanDownstreamOnPolicyDelete Disabled: Whether generated objects stay when the policy is deleted.
  skipBackgroundRequests boolean = true: Whether writes by Ostiary's controller leave the policy untriggered.
Generation:
  expression string: CEL that calls generator.Apply(namespace, objects). Give this or template.
  template ObjectTemplate: The objects, written as YAML.
ObjectTemplate:
  value string!: One or more YAML documents.
  interpolate none|cel = none: With cel, each (( expression )) in them is replaced by its value.

DeletingPolicy:
  matchConstraints MatchResources: The objects to delete.
  conditions []MatchCondition: An object is kept unless these are all true.
  variables []Variable: Named expressions. Each may read those before it.
  schedule string!!: When to delete, in cron syntax.
  deletionPropagationPolicy Propagation: What becomes of the objects that a deleted one owns.

ImageValidatingPolicy:
  <<: *judging
  autogen Autogen: What is derived from the policy.
  matchImageReferences []ImageMatch: The images to check. One matching entry is enough.
  images []ImageGroup: Where a custom resource or a payload keeps its images.
  attestors []NamedAttestor: Signers, which expressions read as attestors.NAME.
  attestations []NamedAttestation: Kinds of signed statement, which expressions read as attestations.NAME.
  credentials RegistryAccess: How to reach the registry.
  validationConfigurations ImageSettings: What is asked of every matching image.
ImageMatch:
  glob string: A pattern for the image. Give this or expression.
  expression string: CEL that is true of the images to check, each read as ref.
ImageGroup:
  name string!: Expressions read the group as images.NAME.
  expression string!: CEL that gives a list of images.
ImageSettings:
  mutateDigest boolean = true: Whether a tag is pinned to its digest.
  verifyDigest boolean = true: Whether an image must have a digest.
  required boolean = true: Whether every matching image must be verified.
NamedAttestation:
  name string!: The name that expressions use.
  intoto Intoto: An in-toto statement.
  referrer Referrer: A signed artifact that refers to the image, and holds JSON.
Referrer:
  type string!: Its artifact type.
Intoto:
  type string!: Its predicate type.
NamedAttestor:
  name string!: The name that expressions use.
  cosign Cosign: A signer who uses cosign.
  notary Notary: A signer who uses Notation.
Notary:
  certs TextOrExpression: The certificates to trust, in PEM.
  tsaCerts TextOrExpression: Those of timestamp authorities. With them, a timestamp is required.
Cosign:
  key CosignKey: A signer known by a public key.
  certificate CosignCertificate: A signer known by a certificate.
  keyless CosignKeyless: A signer known by an OIDC identity.
  ctlog CosignLogs: The transparency logs.
  source CosignSource: Where the signatures are.
  annotations {}string: Annotations that the signature must carry.
  trustedRoot TextOrExpression: The content of a Sigstore trusted_root.json.
  tuf Tuf: A TUF repository that holds the trusted_root.json.
Tuf:
  mirror string: Its URL. The default is the public instance's.
  root TufRoot: The root.json to trust at first. The default is the public instance's.
TufRoot:
  data string: Its content, in base64.
  path string: Its file or URL.
TextOrExpression:
  value string: The text. Give this or expression.
  expression string: CEL that gives the text.
CosignKey:
  data string: The key, in PEM.
  expression string: CEL that gives the key.
  kms string: The key's URL, which starts with awskms://, gcpkms://, azurekms://, hashivault:// or k8s://.
  hashAlgorithm Hash: The hash. The default is sha256.
CosignCertificate:
  cert TextOrExpression: The signer's certificate, in PEM.
  certChain TextOrExpression: The certificates that it must lead to, in PEM.
CosignKeyless:
  identities []CosignIdentity!: The signer must be one of these.
  roots string: The root certificates to trust, in PEM.
  additionalExtensions {}string: Extensions that the certificate must have.
CosignIdentity:
  subject string: The identity.
  issuer string: Its OIDC issuer.
  subjectRegExp string: A regular expression for the identity.
  issuerRegExp string: A regular expression for the issuer.
  subjectExpression string: CEL that gives a regular expression for the identity.
CosignLogs:
  url string: The address of the log of signatures.
  rekorPubKey string: That log's key, in PEM.
  ctLogPubKey string: The key of the log of certificates, in PEM.
  tsaCertChain string: The certificates of a timestamp authority, in PEM.
  insecureIgnoreTlog boolean: Accepts a signature that is not in the log.
  insecureIgnoreSCT boolean: Accepts a certificate with no proof of being logged.
CosignSource:
  repository string: The repository, if the signatures are not beside the image.
  tagPrefix string: What their tags start with.
  pullSecrets []PullSecret: Image pull Secrets for that repository.
  PullSecrets []PullSecret: Another spelling of pullSecrets.
PullSecret:
  name string!: The Secret's name.

CelException:
  policyRefs []PolicyReference!!: The policies to lift.
  matchConditions []MatchCondition: CEL tests that must all be true of the requests to lift them from.
  validations []Validation: What those requests must satisfy in return.
  images []string: The policy still runs, and reads these as exceptions.allowedImages.
  allowedValues []string: The policy still runs, and reads these as exceptions.allowedValues.
  expiresAt string: When the exception stops counting, such as 2030-05-01T00:00:00Z.
  reportResult skip|pass = skip: How reports show a request that it lifted.
  properties {}string: Properties for those results in reports.
  evaluationMode Mode: The mode of the policies that it names.
PolicyReference:
  kind string!: The policy's kind, such as ValidatingPolicy.
  name string!: Its name, with no wildcards.
