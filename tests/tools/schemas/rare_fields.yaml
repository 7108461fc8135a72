# Policies that reach the readers which no catalogue policy does.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: rare}
spec:
  webhookConfiguration: {matchConditions: [{name: any, expression: "true"}]}
  rules:
    - name: looked-up
      match: &pods {any: [{resources: {kinds: [Pod]}}]}
      context:
        - {name: kept, globalReference: {name: kept}}
        - {name: asked, apiCall: {method: POST, data: [{key: a, value: b}], service: {url: "https://a.example"}}}
      validate:
        failureActionOverrides: [{action: Audit, namespaces: [dev]}]
        cel:
          paramKind: {apiVersion: v1, kind: ConfigMap}
          paramRef: {name: limits}
          auditAnnotations: [{key: a, valueExpression: "'b'"}]
    - name: looped
      match: *pods
      generate: {foreach: [{list: "[`1`]", namespace: a, cloneList: {namespace: b, kinds: [v1/Secret]}}]}
    - name: signed
      match: *pods
      imageExtractors: {Task: [{path: /spec/image}]}
      verifyImages:
        - imageReferences: ["*"]
          attestations: [{type: a, conditions: [{all: []}]}]
          attestors:
            - entries:
                - keys: {secret: {name: key}}
                - keyless: {subject: a, issuer: b}
                - certificates: {cert: "{{ request.name }}"}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: rare}
spec:
  exceptions: [{policyName: rare, ruleNames: [signed]}]
  match: {any: [{resources: {kinds: [Pod]}}]}
---
apiVersion: kyverno.io/v2
kind: GlobalContextEntry
metadata: {name: kept}
spec:
  apiCall: {urlPath: /version}
  projections: [{name: major, jmesPath: major}]
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: rare}
spec:
  policyRefs: [{kind: ValidatingPolicy, name: rare}]
---
apiVersion: policies.kyverno.io/v1
kind: ImageValidatingPolicy
metadata: {name: rare}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods]}]}
  matchImageReferences: [{glob: "*"}]
  images: [{name: own, expression: "['a']"}]
  attestations: [{name: sbom, intoto: {type: a}}, {name: scan, referrer: {type: a}}]
  attestors:
    - {name: a, cosign: {key: {expression: "'a'"}, source: {pullSecrets: [{name: a}]}}}
    - {name: b, cosign: {certificate: {cert: {expression: "'a'"}}}}
    - {name: c, cosign: {keyless: {identities: [{subject: a, issuer: b}]}}}
  validations: [{expression: "true"}]
---
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata: {name: rare}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods]}]}
  generate: [{template: {value: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: b}}"}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: rare}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods]}]}
  validations: [{expression: "true"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: rare}
spec: {policyName: rare}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: rare}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods]}]}
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[]"}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: rare}
spec: {policyName: rare}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: rare}
spec:
  crd: {spec: {names: {kind: Rare}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - {engine: Rego, source: {rego: package rare}}
        - {engine: K8sNativeValidation, source: {validations: [{expression: "true"}]}}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Rare
metadata: {name: rare}
spec:
  match: {kinds: [{kinds: [Pod]}]}
  enforcementAction: scoped
  scopedEnforcementActions: [{action: warn, enforcementPoints: [{name: "*"}]}]
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: rare}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  location: spec.hostname
  parameters: {assign: {fromMetadata: {field: name}}, pathTests: [{subPath: spec, condition: MustExist}]}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata: {name: rare}
spec: {location: metadata.labels.a, parameters: {assign: {value: b}}}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: ModifySet
metadata: {name: rare}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  location: "spec.containers[name: *].args"
  parameters: {values: {fromList: [a]}}
---
apiVersion: mutations.gatekeeper.sh/v1alpha1
kind: AssignImage
metadata: {name: rare}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  location: "spec.containers[name: *].image"
  parameters: {assignTag: ":1"}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata: {name: provided}
spec:
  location: metadata.labels.owner
  parameters: {assign: {externalData: {provider: rare, dataSource: Username}}}
---
apiVersion: externaldata.gatekeeper.sh/v1beta1
kind: Provider
metadata: {name: rare}
spec: {url: "https://provider.example"}
---
apiVersion: expansion.gatekeeper.sh/v1beta1
kind: ExpansionTemplate
metadata: {name: rare}
spec:
  applyTo: [{groups: [apps], versions: [v1], kinds: [Deployment]}]
  templateSource: spec.template
  generatedGVK: {version: v1, kind: Pod}
---
apiVersion: config.gatekeeper.sh/v1alpha1
kind: Config
metadata: {name: config, namespace: gatekeeper-system}
spec: {match: [{processes: [audit], excludedNamespaces: [a]}]}
---
apiVersion: syncset.gatekeeper.sh/v1alpha1
kind: SyncSet
metadata: {name: rare}
spec: {gvks: [{version: v1, kind: Pod}]}
---
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: rare}
spec:
  evaluation: {mutateExisting: {enabled: true}}
  matchConstraints: &pods {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods]}]}
  targetMatchConstraints: *pods
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[]"}}]
---
apiVersion: json.kyverno.io/v1alpha1
kind: ValidatingPolicy
metadata: {name: payloads}
spec:
  rules:
    - name: tagged
      context: [{name: team, variable: (tags.team)}]
      match: {any: [{type: bucket}]}
      feedback: [{name: team, value: ($team)}]
      assert: {all: [{check: {($team): shop}}]}
