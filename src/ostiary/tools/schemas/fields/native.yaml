# Kubernetes' own policies, the group admissionregistration.k8s.io.
NativePolicy: &policy
  matchConstraints MatchResources!: The requests that the policy is about.
  matchConditions []MatchCondition: CEL tests that must all be true for the policy to apply.
  variables []Variable: Named expressions. Each may read those before it.
  paramKind ParamKind: The kind of the object that expressions read as params. A binding picks the object.
  failurePolicy FailurePolicy: Whether an error denies the request. The default is Fail.
ValidatingAdmissionPolicy:
  <<: *policy
  validations []Validation: Tests that must all be true.
  auditAnnotations []AuditAnnotation: Annotations for the API server's audit log.
MutatingAdmissionPolicy:
  <<: *policy
  mutations []Mutation!: The changes, which are made in order.
  reinvocationPolicy Reinvocation: With IfNeeded, the policy runs again after others change the object.
Binding: &binding
  policyName string!: The policy to switch on.
  paramRef ParamRef: The object that the policy reads as params.
  matchResources MatchResources: Narrows the requests that the policy matches.
ValidatingBinding:
  <<: *binding
  validationActions []Action: What a failure does. Deny refuses the request, Warn tells the user, and Audit only reports.
