# The custom kinds that Ostiary serves, under the names that Kyverno, Gatekeeper and the report APIs gave them.
# templates/crds.yaml makes a CRD of each, with the fields that specs.yaml describes.
# A column is [name, type, JSON path] and, to show it only with `-o wide`, "wide".
shared:
  - &age [Age, date, .metadata.creationTimestamp]
  - &ready [Ready, string, .status.conditionStatus.ready]
  - &cel
    group: policies.kyverno.io
    storage: v1beta1
    columns: [*age, *ready]
  - &report
    group: wgpolicyk8s.io
    storage: v1alpha2
    report: true
    columns:
      - [Kind, string, .scope.kind]
      - [Name, string, .scope.name]
      - [Pass, integer, .summary.pass]
      - [Fail, integer, .summary.fail]
      - [Warn, integer, .summary.warn]
      - [Error, integer, .summary.error]
      - [Skip, integer, .summary.skip]
      - *age

families:
  - group: kyverno.io
    storage: v1
    kinds:
      - {kind: ClusterPolicy, plural: clusterpolicies, short: cpol, scope: Cluster, versions: [v1, v2beta1]}
      - {kind: Policy, plural: policies, short: pol, scope: Namespaced, versions: [v1, v2beta1]}
    columns:
      - [Admission, boolean, .spec.admission]
      - [Background, boolean, .spec.background]
      - [Ready, string, '.status.conditions[?(@.type == "Ready")].status']
      - *age
      - [Failure policy, string, .spec.failurePolicy, wide]
      - [Validate, integer, .status.rulecount.validate, wide]
      - [Mutate, integer, .status.rulecount.mutate, wide]
      - [Generate, integer, .status.rulecount.generate, wide]
      - [Verify images, integer, .status.rulecount.verifyimages, wide]
      - [Message, string, '.status.conditions[?(@.type == "Ready")].message']

  - group: kyverno.io
    storage: v2
    kinds:
      - {kind: ClusterCleanupPolicy, plural: clustercleanuppolicies, short: ccleanpol, scope: Cluster, versions: [v2, v2beta1]}
      - {kind: CleanupPolicy, plural: cleanuppolicies, short: cleanpol, scope: Namespaced, versions: [v2, v2beta1]}
    columns: [[Schedule, string, .spec.schedule], *age]

  - group: kyverno.io
    storage: v2beta1
    kinds:
      - {kind: GlobalContextEntry, plural: globalcontextentries, short: gctxentry, scope: Cluster, versions: [v2, v2alpha1, v2beta1]}
    columns:
      - *age
      - [Refresh interval, string, .spec.apiCall.refreshInterval]
      - [Last refresh, date, .status.lastRefreshTime]

  - group: kyverno.io
    storage: v2
    columns: &exception [[Ready, string, '.status.conditions[?(@.type == "Ready")].status'], *age]
    kinds:
      - {kind: PolicyException, plural: policyexceptions, short: polex, scope: Namespaced, versions: [v2, v2beta1]}

  - group: policies.kyverno.io
    storage: v1beta1
    columns: *exception
    kinds:
      - {kind: PolicyException, plural: policyexceptions, scope: Namespaced, versions: [v1, v1alpha1, v1beta1]}

  - <<: *cel
    kinds:
      - {kind: ValidatingPolicy, plural: validatingpolicies, short: vpol, scope: Cluster, versions: [v1, v1alpha1, v1beta1]}
      - {kind: NamespacedValidatingPolicy, plural: namespacedvalidatingpolicies, short: nvpol, scope: Namespaced, versions: [v1, v1beta1]}

  - <<: *cel
    kinds:
      - {kind: MutatingPolicy, plural: mutatingpolicies, short: mpol, scope: Cluster, versions: [v1, v1alpha1, v1beta1]}
      - {kind: NamespacedMutatingPolicy, plural: namespacedmutatingpolicies, short: nmpol, scope: Namespaced, versions: [v1, v1beta1]}

  - <<: *cel
    kinds:
      - {kind: GeneratingPolicy, plural: generatingpolicies, short: gpol, scope: Cluster, versions: [v1, v1alpha1, v1beta1]}
      - {kind: NamespacedGeneratingPolicy, plural: namespacedgeneratingpolicies, short: ngpol, scope: Namespaced, versions: [v1, v1beta1]}

  - <<: *cel
    kinds:
      - {kind: ImageValidatingPolicy, plural: imagevalidatingpolicies, short: ivpol, scope: Cluster, versions: [v1, v1alpha1, v1beta1]}
      - {kind: NamespacedImageValidatingPolicy, plural: namespacedimagevalidatingpolicies, short: nivpol, scope: Namespaced, versions: [v1, v1beta1]}

  - <<: *cel
    kinds:
      - {kind: DeletingPolicy, plural: deletingpolicies, short: dpol, scope: Cluster, versions: [v1, v1alpha1, v1beta1]}
      - {kind: NamespacedDeletingPolicy, plural: namespaceddeletingpolicies, short: ndpol, scope: Namespaced, versions: [v1, v1beta1]}

  - <<: *report
    kinds:
      - {kind: ClusterPolicyReport, plural: clusterpolicyreports, short: cpolr, scope: Cluster, versions: [v1alpha2]}
      - {kind: PolicyReport, plural: policyreports, short: polr, scope: Namespaced, versions: [v1alpha2]}

  - <<: *report
    group: openreports.io
    storage: v1alpha1
    kinds:
      - {kind: ClusterReport, plural: clusterreports, short: creps, scope: Cluster, versions: [v1alpha1]}
      - {kind: Report, plural: reports, short: reps, scope: Namespaced, versions: [v1alpha1]}

  - group: templates.gatekeeper.sh
    storage: v1
    gatekeeper: true
    kinds:
      - {kind: ConstraintTemplate, plural: constrainttemplates, scope: Cluster, versions: [v1, v1alpha1, v1beta1]}
    columns: [*age, [Created, boolean, .status.created]]

  - &mutators
    group: mutations.gatekeeper.sh
    storage: v1
    gatekeeper: true
    kinds:
      - {kind: Assign, plural: assign, scope: Cluster, versions: [v1, v1alpha1, v1beta1]}
      - {kind: AssignMetadata, plural: assignmetadata, scope: Cluster, versions: [v1, v1alpha1, v1beta1]}
      - {kind: ModifySet, plural: modifyset, scope: Cluster, versions: [v1, v1alpha1, v1beta1]}

  - <<: *mutators
    storage: v1alpha1
    kinds:
      - {kind: AssignImage, plural: assignimage, scope: Cluster, versions: [v1alpha1]}

  - group: expansion.gatekeeper.sh
    storage: v1alpha1
    gatekeeper: true
    kinds:
      - {kind: ExpansionTemplate, plural: expansiontemplate, scope: Cluster, versions: [v1alpha1, v1beta1]}

  - group: externaldata.gatekeeper.sh
    storage: v1beta1
    gatekeeper: true
    statusless: true
    kinds:
      - {kind: Provider, plural: providers, scope: Cluster, versions: [v1beta1, v1alpha1]}

  - group: config.gatekeeper.sh
    storage: v1alpha1
    gatekeeper: true
    statusless: true
    kinds:
      - {kind: Config, plural: configs, scope: Namespaced, versions: [v1alpha1]}

  - group: syncset.gatekeeper.sh
    storage: v1alpha1
    gatekeeper: true
    statusless: true
    kinds:
      - {kind: SyncSet, plural: syncsets, scope: Cluster, versions: [v1alpha1]}
