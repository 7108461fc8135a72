# The kinds that have a schema. `spec` names a type in `fields/`. With no `names`, any kind of the group is meant.
- group: kyverno.io
  versions: [v1, v2beta1]
  names: [ClusterPolicy, Policy]
  spec: Policy
  about: Rules that validate, mutate or generate objects, or verify images. A Policy acts only in its own namespace.
- group: kyverno.io
  versions: [v2, v2beta1, v2alpha1]
  names: [ClusterCleanupPolicy, CleanupPolicy]
  spec: CleanupPolicy
  about: Deletes matching objects on a schedule.
- group: kyverno.io
  versions: [v2, v2beta1, v2alpha1]
  names: [PolicyException]
  spec: ClassicException
  about: Lifts rules of a ClusterPolicy or a Policy from some requests.
- group: kyverno.io
  versions: [v2, v2beta1, v2alpha1]
  names: [GlobalContextEntry]
  spec: GlobalContextEntry
  about: Data that is fetched once and kept, for any policy to read.
- &cel
  group: policies.kyverno.io
  versions: [v1, v1beta1, v1alpha1]
  names: [ValidatingPolicy, NamespacedValidatingPolicy]
  spec: ValidatingPolicy
  about: Judges requests with CEL expressions.
- <<: *cel
  names: [MutatingPolicy, NamespacedMutatingPolicy]
  spec: MutatingPolicy
  about: Changes objects with CEL expressions.
- <<: *cel
  names: [GeneratingPolicy, NamespacedGeneratingPolicy]
  spec: GeneratingPolicy
  about: Creates objects when others are written.
- <<: *cel
  names: [DeletingPolicy, NamespacedDeletingPolicy]
  spec: DeletingPolicy
  about: Deletes matching objects on a schedule.
- <<: *cel
  names: [ImageValidatingPolicy, NamespacedImageValidatingPolicy]
  spec: ImageValidatingPolicy
  about: Checks the signatures and attestations of images.
- <<: *cel
  names: [PolicyException]
  spec: CelException
  about: Lifts CEL policies from some requests.
- group: json.kyverno.io
  versions: [v1alpha1]
  names: [ValidatingPolicy]
  spec: PayloadPolicy
  about: Judges any JSON payload with assertion trees. It runs offline, and never at admission.
- &native
  group: admissionregistration.k8s.io
  versions: [v1, v1beta1, v1alpha1]
  names: [ValidatingAdmissionPolicy]
  spec: ValidatingAdmissionPolicy
  about: Judges requests with CEL expressions, once a binding switches it on.
- <<: *native
  names: [MutatingAdmissionPolicy]
  spec: MutatingAdmissionPolicy
  about: Changes objects with CEL expressions, once a binding switches it on.
- <<: *native
  names: [ValidatingAdmissionPolicyBinding]
  spec: ValidatingBinding
  about: Switches a ValidatingAdmissionPolicy on, and says what a failure does.
- <<: *native
  names: [MutatingAdmissionPolicyBinding]
  spec: Binding
  about: Switches a MutatingAdmissionPolicy on.
- group: templates.gatekeeper.sh
  versions: [v1, v1beta1, v1alpha1]
  names: [ConstraintTemplate]
  spec: ConstraintTemplate
  about: Rego or CEL that defines a kind of constraint.
- group: constraints.gatekeeper.sh
  versions: [v1beta1, v1alpha1, v1]
  spec: Constraint
  about: Applies the code of a ConstraintTemplate to some objects.
- &mutator
  group: mutations.gatekeeper.sh
  versions: [v1, v1beta1, v1alpha1]
  names: [Assign]
  spec: Assign
  about: Sets a field outside an object's metadata.
- <<: *mutator
  names: [AssignMetadata]
  spec: AssignMetadata
  about: Adds a label or an annotation.
- <<: *mutator
  names: [ModifySet]
  spec: ModifySet
  about: Adds items to a list, or removes them.
- <<: *mutator
  versions: [v1alpha1]
  names: [AssignImage]
  spec: AssignImage
  about: Replaces parts of an image reference.
- group: expansion.gatekeeper.sh
  versions: [v1beta1, v1alpha1]
  names: [ExpansionTemplate]
  spec: ExpansionTemplate
  about: Has constraints judge the objects that a workload would generate.
- group: externaldata.gatekeeper.sh
  versions: [v1beta1, v1alpha1]
  names: [Provider]
  spec: Provider
  about: A service that answers external_data in Rego, and externalData in a mutator.
- group: config.gatekeeper.sh
  versions: [v1alpha1]
  names: [Config]
  spec: Config
  about: Gatekeeper's settings. Only gatekeeper-system/config counts.
- group: syncset.gatekeeper.sh
  versions: [v1alpha1]
  names: [SyncSet]
  spec: SyncSet
  about: Makes objects of some kinds readable in Rego.
