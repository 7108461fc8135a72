# Written by `make crd-schemas` from src/ostiary/tools/schemas. By group, kind and version.
config.gatekeeper.sh:
  Config:
    v1alpha1:
      description: Gatekeeper's settings. Only gatekeeper-system/config counts.
      properties:
        match:
          description: Namespaces to leave out.
          items:
            properties:
              excludedNamespaces:
                description: The namespaces, which may start or end with *.
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
              processes:
                description: 'What leaves the namespaces out. One of: *, audit, webhook, mutation-webhook, sync.'
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        readiness:
          description: Has no effect.
          nullable: true
          properties:
            statsEnabled: {description: 'Has no effect, since it is about Gatekeeper''s log.', nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
          type: object
          x-kubernetes-preserve-unknown-fields: true
        sync:
          description: The objects that Rego finds in data.inventory.
          nullable: true
          properties:
            syncOnly:
              description: Their kinds.
              items:
                properties: &id059
                  group: {description: The API group., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  kind: {description: The kind., type: string, x-kubernetes-preserve-unknown-fields: true}
                  version: {description: The API version., type: string, x-kubernetes-preserve-unknown-fields: true}
                required: [kind, version]
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
        validation:
          description: Has no effect.
          nullable: true
          properties:
            traces: {description: 'Has no effect, since it is about Gatekeeper''s log.', nullable: true, x-kubernetes-preserve-unknown-fields: true}
          type: object
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
expansion.gatekeeper.sh:
  ExpansionTemplate:
    v1alpha1: &id001
      description: Has constraints judge the objects that a workload would generate.
      properties:
        applyTo:
          description: The kinds of the workloads.
          items:
            properties:
              groups:
                description: API groups, with no wildcards. The core group is "".
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
              kinds:
                description: Kinds.
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
              versions:
                description: API versions.
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        enforcementAction: {description: 'One of deny, warn and dryrun, to take the place of a constraint''s own action.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        generatedGVK:
          description: The kind of the object that is made from it.
          nullable: true
          properties:
            group: {description: The API group., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            kind: {description: The kind., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            version: {description: The API version., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
          type: object
          x-kubernetes-preserve-unknown-fields: true
        templateSource: {description: 'The field that holds the template, such as spec.template.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1beta1: *id001
externaldata.gatekeeper.sh:
  Provider:
    v1alpha1: &id002
      description: A service that answers external_data in Rego, and externalData in a mutator.
      properties:
        caBundle: {description: 'The PEM certificates that the server''s is checked against, in base64.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        insecureTLSSkipVerify: {description: Leaves the server's certificate unchecked., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
        timeout: {description: 'The seconds to wait, up to the limit for any lookup.', nullable: true, type: integer, x-kubernetes-preserve-unknown-fields: true}
        url: {description: Where the requests go. The flag --allow-http must list it., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1beta1: *id002
kyverno.io:
  CleanupPolicy: &id011
    v2: &id010
      description: Deletes matching objects on a schedule.
      properties:
        conditions:
          description: An object is kept unless these hold. They read it as target.
          nullable: true
          properties: &id015
            all:
              description: All of these must hold.
              items:
                properties: &id003
                  key: {description: 'The left side, often a {{ }} variable.', nullable: true, x-kubernetes-preserve-unknown-fields: true}
                  message: {description: Added to the rule's message when this condition decides., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  operator: {description: 'How the two sides are compared. One of: Equals, NotEquals, Equal, NotEqual, AnyIn, AllIn, AnyNotIn, AllNotIn, In, NotIn, GreaterThan, GreaterThanOrEquals, LessThan, LessThanOrEquals, DurationGreaterThan, DurationGreaterThanOrEquals, DurationLessThan, DurationLessThanOrEquals.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  value: {description: The right side., nullable: true, x-kubernetes-preserve-unknown-fields: true}
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            any:
              description: One of these must hold.
              items:
                properties: *id003
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
          x-kubernetes-preserve-unknown-fields: true
        context:
          description: Named values for the conditions.
          items:
            properties: &id012
              apiCall:
                description: The reply of the API server, or of a service.
                nullable: true
                properties:
                  data:
                    description: The fields of a POST's JSON body.
                    items:
                      properties: &id004
                        key: {description: The name., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        value: {description: The value., nullable: true, x-kubernetes-preserve-unknown-fields: true}
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  default: {description: Used when the call fails., nullable: true, x-kubernetes-preserve-unknown-fields: true}
                  jmesPath: {description: A query on the reply., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  method: {default: GET, description: 'The HTTP method. One of: GET, POST.', type: string, x-kubernetes-preserve-unknown-fields: true}
                  service:
                    description: An HTTP service that the installation allows.
                    nullable: true
                    properties: &id023
                      caBundle: {description: 'The certificates to trust, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      headers:
                        description: HTTP headers to send.
                        items:
                          properties: *id004
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      url: {description: The service's address., type: string, x-kubernetes-preserve-unknown-fields: true}
                    required: [url]
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  urlPath: {description: A path of the API server. Give this or service., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                type: object
                x-kubernetes-preserve-unknown-fields: true
              configMap:
                description: A ConfigMap.
                nullable: true
                properties:
                  name: {description: The ConfigMap's name., type: string, x-kubernetes-preserve-unknown-fields: true}
                  namespace: {description: Its namespace., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                required: [name]
                type: object
                x-kubernetes-preserve-unknown-fields: true
              globalReference:
                description: The data of a GlobalContextEntry.
                nullable: true
                properties:
                  jmesPath: {description: A query on its data., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  name: {description: 'The entry''s name, or entry.projection.', type: string, x-kubernetes-preserve-unknown-fields: true}
                required: [name]
                type: object
                x-kubernetes-preserve-unknown-fields: true
              imageRegistry:
                description: An image's manifest and configuration.
                nullable: true
                properties:
                  imageRegistryCredentials:
                    description: How to reach the registry.
                    nullable: true
                    properties: &id019
                      allowInsecureRegistry: {description: Asks to reach the registry without TLS., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                      providers:
                        description: Of default, amazon, azure, google and github, those whose registries get Ostiary's own identity. Not in a namespaced policy.
                        items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      secrets:
                        description: The names of image pull Secrets.
                        items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  jmesPath: {description: A query on its data., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  reference: {description: The image., type: string, x-kubernetes-preserve-unknown-fields: true}
                required: [reference]
                type: object
                x-kubernetes-preserve-unknown-fields: true
              name: {description: Variables read the value under this name., type: string, x-kubernetes-preserve-unknown-fields: true}
              variable:
                description: A value that is written here, or computed from others.
                nullable: true
                properties:
                  default: {description: Used when the result is null., nullable: true, x-kubernetes-preserve-unknown-fields: true}
                  jmesPath: {description: 'A query on value or, with none, on the rule''s other names.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  value: {description: 'The value, which may hold variables.', nullable: true, x-kubernetes-preserve-unknown-fields: true}
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required: [name]
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        deletionPropagationPolicy: {description: 'What becomes of the objects that a deleted one owns. One of: Foreground, Background, Orphan.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        exclude:
          description: Objects to keep, even if they match.
          nullable: true
          properties: &id009
            all:
              description: Matches if all of these filters do.
              items:
                properties: &id006
                  clusterRoles:
                    description: Matches users bound to one of these ClusterRoles.
                    items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  resources:
                    description: The objects to match. Every part that is given must hold.
                    nullable: true
                    properties: &id007
                      annotations:
                        additionalProperties: {nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        description: Annotations that must be there. Keys and values may hold * and ?.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      kinds:
                        description: Kinds such as Pod, apps/v1/Deployment or Pod/exec.
                        items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      name: {description: The older form of names., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      names:
                        description: Object names, which may hold * and ?.
                        items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      namespaceSelector:
                        description: The labels of its namespace.
                        nullable: true
                        properties: &id005
                          matchExpressions:
                            description: Tests of labels that must all hold.
                            items:
                              properties:
                                key: {description: The label to test., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                operator: {description: 'How to test it. One of: In, NotIn, Exists, DoesNotExist.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                values:
                                  description: The values for In and NotIn.
                                  items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                                  nullable: true
                                  type: array
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                            type: array
                            x-kubernetes-preserve-unknown-fields: true
                          matchLabels:
                            additionalProperties: {nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            description: Labels that must all be there, with these values.
                            nullable: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      namespaces:
                        description: Namespace names, which may hold * and ?.
                        items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      operations:
                        description: 'The kinds of request. One of: CREATE, UPDATE, DELETE, CONNECT.'
                        items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      selector:
                        description: The object's labels.
                        nullable: true
                        properties: *id005
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  roles:
                    description: Matches users bound to one of these Roles, written as namespace:name.
                    items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  subjects:
                    description: Matches requests by one of these users, groups or service accounts.
                    items:
                      properties: &id008
                        apiGroup: {description: Has no effect., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        kind: {description: 'What the name is of. One of: User, Group, ServiceAccount.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        name: {description: 'The name, which may hold * and ?.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        namespace: {description: A service account's namespace., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            any:
              description: Matches if one of these filters does.
              items:
                properties: *id006
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            clusterRoles:
              description: Matches users bound to one of these ClusterRoles.
              items: {type: string, x-kubernetes-preserve-unknown-fields: true}
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            resources:
              description: The objects to match. Every part that is given must hold.
              nullable: true
              properties: *id007
              type: object
              x-kubernetes-preserve-unknown-fields: true
            roles:
              description: Matches users bound to one of these Roles, written as namespace:name.
              items: {type: string, x-kubernetes-preserve-unknown-fields: true}
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            subjects:
              description: Matches requests by one of these users, groups or service accounts.
              items:
                properties: *id008
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
        match:
          description: The objects to delete.
          properties: *id009
          type: object
          x-kubernetes-preserve-unknown-fields: true
        schedule: {description: 'When to delete, in cron syntax.', type: string, x-kubernetes-preserve-unknown-fields: true}
      required: [match, schedule]
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v2alpha1: *id010
    v2beta1: *id010
  ClusterCleanupPolicy: *id011
  ClusterPolicy: &id025
    v1: &id022
      description: Rules that validate, mutate or generate objects, or verify images. A Policy acts only in its own namespace.
      properties:
        admission: {default: true, description: Whether the policy runs on requests., type: boolean, x-kubernetes-preserve-unknown-fields: true}
        applyRules: {description: 'With One, the first rule that passes or fails is the last to run. One of: All, One.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        background: {default: true, description: Whether the scan reports on objects that exist already., type: boolean, x-kubernetes-preserve-unknown-fields: true}
        emitWarning: {default: false, description: Whether a failure that is only audited also warns the user., type: boolean, x-kubernetes-preserve-unknown-fields: true}
        failurePolicy: {description: 'The older place of webhookConfiguration.failurePolicy. One of: Fail, Ignore.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        generateExisting: {description: The default of each rule's generate.generateExisting., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
        generateExistingOnPolicyUpdate: {description: Not supported. Use generateExisting., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
        mutateExistingOnPolicyUpdate: {description: The default of each rule's mutate.mutateExistingOnPolicyUpdate., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
        rules:
          description: The rules, which run in order. Each validates, mutates, generates or verifies images.
          items:
            properties:
              celPreconditions:
                description: The rule is skipped unless these CEL tests are all true.
                items:
                  properties: &id021
                    expression: {description: CEL that must be true for the policy to apply., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    name: {description: Names the condition in errors and explanations., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
              context:
                description: Named values for {{ }} variables. Each is loaded only when something reads it.
                items:
                  properties: *id012
                  required: [name]
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
              exclude:
                description: Requests to leave out, even if they match.
                nullable: true
                properties: *id009
                type: object
                x-kubernetes-preserve-unknown-fields: true
              generate:
                description: Creates other objects.
                nullable: true
                properties:
                  apiVersion: {description: The new object's API version., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  clone:
                    description: An object to copy.
                    nullable: true
                    properties: &id013
                      name: {description: Its name., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      namespace: {description: The source's namespace., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cloneList:
                    description: Several objects to copy, each under its own name.
                    nullable: true
                    properties: &id014
                      kinds:
                        description: Their kinds, such as v1/Secret.
                        items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      namespace: {description: The sources' namespace., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      selector:
                        description: Their labels.
                        nullable: true
                        properties: *id005
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  data: {description: 'Its content, which may hold variables.', nullable: true, x-kubernetes-preserve-unknown-fields: true}
                  foreach:
                    description: Generates an object for each item of a list.
                    items:
                      properties:
                        apiVersion: {description: The new object's API version., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        clone:
                          description: An object to copy.
                          nullable: true
                          properties: *id013
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        cloneList:
                          description: Several objects to copy, each under its own name.
                          nullable: true
                          properties: *id014
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        context:
                          description: Named values, loaded for each item.
                          items:
                            properties: *id012
                            required: [name]
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        data: {description: 'Its content, which may hold variables.', nullable: true, x-kubernetes-preserve-unknown-fields: true}
                        kind: {description: Its kind., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        list: {description: A JMESPath query for the list. Each item is read as element., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        name: {description: Its name., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        namespace: {description: Its namespace., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        preconditions:
                          description: An item is skipped unless these hold.
                          nullable: true
                          properties: *id015
                          x-kubernetes-preserve-unknown-fields: true
                        uid: {description: Has no effect. The API server gives each object its UID., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  generateExisting: {description: Whether objects that exist already trigger the rule too., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                  kind: {description: Its kind., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  name: {description: Its name., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  namespace: {description: Its namespace., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  orphanDownstreamOnPolicyDelete: {description: Whether generated objects stay when the policy is deleted., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                  synchronize: {description: 'Whether generated objects follow changes to the rule, the trigger and the source.', nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                  uid: {description: Has no effect. The API server gives each object its UID., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                type: object
                x-kubernetes-preserve-unknown-fields: true
              imageExtractors:
                additionalProperties:
                  items:
                    properties:
                      jmesPath: {description: A query that turns the field's text into an image reference., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      key: {description: The field that tells one image from another., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      name: {description: The name of this group of images in the images variable., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      path: {description: 'Where the images are, such as /spec/steps/*/image.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      value: {description: The field under that path that holds the image., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nullable: true
                  type: array
                  x-kubernetes-preserve-unknown-fields: true
                description: By kind, where a custom resource keeps its images.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              match:
                description: The requests that the rule is about.
                properties: *id009
                type: object
                x-kubernetes-preserve-unknown-fields: true
              mutate:
                description: Changes the object, or other objects that exist.
                nullable: true
                properties:
                  foreach:
                    description: Makes a change for each item of a list.
                    items:
                      properties:
                        context:
                          description: Named values, loaded for each item.
                          items:
                            properties: *id012
                            required: [name]
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        foreach:
                          description: Makes a change for each item of a list. It has the fields of the one that it is in.
                          items: {x-kubernetes-preserve-unknown-fields: true}
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        list: {description: A JMESPath query for the list. Each item is read as element., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        order: {description: 'The order in which the items are taken. One of: Ascending, Descending.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        patchStrategicMerge: {description: 'A part of an object to merge in. Keys may have anchors, such as +() to add only what is absent.', nullable: true, x-kubernetes-preserve-unknown-fields: true}
                        patchesJson6902: {description: 'A list of JSON patch operations, as YAML text.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        preconditions:
                          description: An item is skipped unless these hold.
                          nullable: true
                          properties: *id015
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  mutateExistingOnPolicyUpdate: {description: Whether the targets are also changed when the policy is., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                  patchStrategicMerge: {description: 'A part of an object to merge in. Keys may have anchors, such as +() to add only what is absent.', nullable: true, x-kubernetes-preserve-unknown-fields: true}
                  patchesJson6902: {description: 'A list of JSON patch operations, as YAML text.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  targets:
                    description: Stored objects to change, in place of the request's object.
                    items:
                      properties:
                        apiVersion: {description: The targets' API version., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        context:
                          description: Named values, loaded for each target.
                          items:
                            properties: *id012
                            required: [name]
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        kind: {description: Their kind., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        name: {description: 'Their name, which may hold * and ?.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        namespace: {description: Their namespace., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        preconditions:
                          description: A target is left alone unless these hold. They read it as target.
                          nullable: true
                          properties: *id015
                          x-kubernetes-preserve-unknown-fields: true
                        selector:
                          description: Their labels.
                          nullable: true
                          properties: *id005
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        uid: {description: Their UID., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              name: {description: 'Names the rule in messages, reports, tests and exceptions.', type: string, x-kubernetes-preserve-unknown-fields: true}
              preconditions:
                description: The rule is skipped unless these hold.
                nullable: true
                properties: *id015
                x-kubernetes-preserve-unknown-fields: true
              reportProperties:
                additionalProperties: {nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                description: Properties for the rule's results in reports. They may hold variables.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              skipBackgroundRequests: {default: true, description: Whether writes by Ostiary's controller leave the rule untriggered., type: boolean, x-kubernetes-preserve-unknown-fields: true}
              validate:
                description: Judges the object.
                nullable: true
                properties:
                  allowExistingViolations: {default: true, description: Whether an object that fails already may still be updated., type: boolean, x-kubernetes-preserve-unknown-fields: true}
                  anyPattern:
                    description: Patterns of which the object must fit one.
                    items: {x-kubernetes-preserve-unknown-fields: true}
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  assert: {description: An assertion tree about the request., nullable: true, x-kubernetes-preserve-unknown-fields: true}
                  cel:
                    description: Judges with CEL expressions.
                    nullable: true
                    properties:
                      auditAnnotations:
                        description: Annotations for the API server's audit log.
                        items:
                          properties: &id038
                            key: {description: The annotation's key., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            valueExpression: {description: 'CEL that gives its text, or null to leave it out.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      expressions:
                        description: Tests that must all be true.
                        items:
                          properties: &id045
                            expression: {description: 'CEL that is true of a good request. It reads object, oldObject, request, namespaceObject and variables.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            message: {description: What the user is told when the expression is false., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            messageExpression: {description: 'CEL that gives the message. If it fails, message is used.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            reason: {description: 'The status reason of a denial. One of: Unauthorized, Forbidden, Invalid, RequestEntityTooLarge.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      generate: {default: false, description: Not needed. The screen runs the rule in the API server., type: boolean, x-kubernetes-preserve-unknown-fields: true}
                      paramKind:
                        description: The kind of the object that expressions read as params.
                        nullable: true
                        properties:
                          apiVersion: {description: The API version of the parameter objects., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          kind: {description: Their kind., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      paramRef:
                        description: Which object that is.
                        nullable: true
                        properties:
                          name: {description: The parameter object's name. Give this or selector., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          namespace: {description: Its namespace. The default is that of the request., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          parameterNotFoundAction: {description: 'What happens when there is no such object. The default is Deny. One of: Allow, Deny.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          selector:
                            description: The policy runs once for each object with these labels.
                            nullable: true
                            properties: *id005
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      variables:
                        description: Named expressions.
                        items:
                          properties: &id036
                            expression: {description: CEL for its value. It runs only when something reads it., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            name: {description: Later expressions read it as variables.NAME., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  deny:
                    description: Fails when its conditions hold.
                    nullable: true
                    properties: &id016
                      conditions:
                        description: When to fail. With none, every matching request fails.
                        nullable: true
                        properties: *id015
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  failureAction: {description: 'Enforce denies the request, and Audit only reports it. One of: Audit, Enforce, audit, enforce.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  failureActionOverrides:
                    description: Other actions in some namespaces.
                    items:
                      properties: &id020
                        action: {description: 'The action in these namespaces. One of: Audit, Enforce, audit, enforce.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        namespaceSelector:
                          description: Their labels.
                          nullable: true
                          properties: *id005
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        namespaces:
                          description: Their names, which may hold * and ?.
                          items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  foreach:
                    description: Judges each item of a list.
                    items:
                      properties:
                        anyPattern:
                          description: Patterns of which the object must fit one.
                          items: {x-kubernetes-preserve-unknown-fields: true}
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        context:
                          description: Named values, loaded for each item.
                          items:
                            properties: *id012
                            required: [name]
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        deny:
                          description: Fails when its conditions hold.
                          nullable: true
                          properties: *id016
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        elementScope: {description: 'Whether a pattern starts from the item. If false, it starts from the whole object.', nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                        foreach:
                          description: Judges each item of a list. It has the fields of the one that it is in.
                          items: {x-kubernetes-preserve-unknown-fields: true}
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        list: {description: A JMESPath query for the list. Each item is read as element., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        pattern: {description: 'The shape that the object must have. Values may hold wildcards and operators, and keys anchors such as =().', nullable: true, x-kubernetes-preserve-unknown-fields: true}
                        preconditions:
                          description: An item is skipped unless these hold.
                          nullable: true
                          properties: *id015
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  manifests:
                    description: Requires the object to be a signed manifest.
                    nullable: true
                    properties:
                      annotationDomain: {description: The prefix of the signature's annotations. The default is cosign.sigstore.dev., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      attestors:
                        description: Who must have signed. Every set must be satisfied. It has the fields of verifyImages.attestors.
                        items: {x-kubernetes-preserve-unknown-fields: true}
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      dryRun:
                        description: The API server's defaults are allowed for with no dry run.
                        nullable: true
                        properties:
                          enable: {description: Only gives a warning., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                          namespace: {description: Has no effect., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      ignoreFields:
                        description: Fields that may differ from the manifest.
                        items:
                          properties:
                            fields:
                              description: Paths such as spec.replicas, which may hold *.
                              items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                              nullable: true
                              type: array
                              x-kubernetes-preserve-unknown-fields: true
                            objects:
                              description: The objects in which they may differ. The default is all.
                              items:
                                properties:
                                  group: {description: The API group., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                  kind: {description: The kind., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                  name: {description: The name., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                  namespace: {description: The namespace., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                  version: {description: The API version., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              nullable: true
                              type: array
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      repository: {description: A signed image that holds the manifests., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  message: {description: What the user is told on a failure. It may hold variables., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  pattern: {description: 'The shape that the object must have. Values may hold wildcards and operators, and keys anchors such as =().', nullable: true, x-kubernetes-preserve-unknown-fields: true}
                  podSecurity:
                    description: Holds Pods to a Pod Security Standard.
                    nullable: true
                    properties:
                      exclude:
                        description: The controls to lift.
                        items:
                          properties: &id026
                            controlName: {description: 'The control''s name in the standard, such as Capabilities.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            images:
                              description: Lifts it only for containers with these images, which may hold * and ?.
                              items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                              nullable: true
                              type: array
                              x-kubernetes-preserve-unknown-fields: true
                            restrictedField: {description: Lifts it only for this field., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            values:
                              description: The values that the field may then have.
                              items: {x-kubernetes-preserve-unknown-fields: true}
                              nullable: true
                              type: array
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      level: {description: 'The standard. One of: privileged, baseline, restricted.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      version: {description: A Kubernetes version such as v1.30. The default is latest., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              verifyImages:
                description: Checks the signatures and attestations of images.
                items:
                  properties:
                    additionalExtensions:
                      additionalProperties: {nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      description: The older form of an attestor's keyless.additionalExtensions.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      additionalProperties: {nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      description: The older form of an attestor's annotations.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    attestations:
                      description: The signed statements that must exist.
                      items:
                        properties:
                          attestors:
                            description: Who must have signed it. It has the fields of verifyImages.attestors.
                            items: {x-kubernetes-preserve-unknown-fields: true}
                            nullable: true
                            type: array
                            x-kubernetes-preserve-unknown-fields: true
                          conditions:
                            description: What its predicate must say.
                            items:
                              properties: *id015
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                            type: array
                            x-kubernetes-preserve-unknown-fields: true
                          name: {description: The name under which validate reads it., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          predicateType: {description: The older form of type., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          type: {description: Its predicate type., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                      type: array
                      x-kubernetes-preserve-unknown-fields: true
                    attestors:
                      description: Who must have signed. Every set must be satisfied.
                      items:
                        properties:
                          count: {description: How many of the entries must have signed. The default is all., nullable: true, type: integer, x-kubernetes-preserve-unknown-fields: true}
                          entries:
                            description: The signers.
                            items:
                              properties:
                                annotations:
                                  additionalProperties: {nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                  description: Annotations that the signature must carry.
                                  nullable: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                attestor: {description: A further set of signers. It has the fields of the one that it is in., nullable: true, x-kubernetes-preserve-unknown-fields: true}
                                certificates:
                                  description: A signer known by a certificate.
                                  nullable: true
                                  properties:
                                    cert: {description: 'The signer''s certificate, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                    certChain: {description: 'The certificates that it must lead to, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                    ctlog:
                                      description: The transparency log of certificates.
                                      nullable: true
                                      properties: &id017
                                        ignoreSCT: {description: Accepts a certificate with no proof of being logged., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                                        pubkey: {description: 'The log''s key, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                        tsaCertChain: {description: 'The certificates of a timestamp authority, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    rekor:
                                      description: The transparency log of signatures.
                                      nullable: true
                                      properties: &id018
                                        ignoreTlog: {description: Accepts a signature that is not in the log., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                                        pubkey: {description: 'The log''s key, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                        url: {description: The log's address., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                keyless:
                                  description: A signer known by an OIDC identity.
                                  nullable: true
                                  properties:
                                    additionalExtensions:
                                      additionalProperties: {nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                      description: Extensions that the certificate must have.
                                      nullable: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    ctlog:
                                      description: The transparency log of certificates.
                                      nullable: true
                                      properties: *id017
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    issuer: {description: 'Its OIDC issuer, which may hold * and ?.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                    issuerRegExp: {description: A regular expression for the issuer., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                    rekor:
                                      description: The transparency log of signatures.
                                      nullable: true
                                      properties: *id018
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    roots: {description: 'The root certificates to trust, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                    subject: {description: 'The identity, which may hold * and ?.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                    subjectRegExp: {description: A regular expression for the identity., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                keys:
                                  description: A signer known by a public key.
                                  nullable: true
                                  properties:
                                    ctlog:
                                      description: The transparency log of certificates.
                                      nullable: true
                                      properties: *id017
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    kms: {description: 'The key''s URL, which starts with awskms://, gcpkms://, azurekms://, hashivault:// or k8s://.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                    publicKeys: {description: 'One or more keys in PEM, or k8s://namespace/name.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                    rekor:
                                      description: The transparency log of signatures.
                                      nullable: true
                                      properties: *id018
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    secret:
                                      description: A Secret that holds the key.
                                      nullable: true
                                      properties:
                                        name: {description: The Secret's name., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                        namespace: {description: Its namespace., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    signatureAlgorithm: {description: 'The hash. The default is sha256. One of: sha224, sha256, sha384, sha512.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                repository: {description: 'Where the signatures are, if not beside the image.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                                signatureAlgorithm: {description: 'The hash. The default is sha256. One of: sha224, sha256, sha384, sha512.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                            type: array
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                      type: array
                      x-kubernetes-preserve-unknown-fields: true
                    cosignOCI11: {description: Has no effect. Referrers are always looked for., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                    failureAction: {description: 'Enforce denies the request, and Audit only reports it. One of: Audit, Enforce, audit, enforce.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    image: {description: The older form of imageReferences., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    imageReferences:
                      description: The images to check, which may hold * and ?.
                      items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                      nullable: true
                      type: array
                      x-kubernetes-preserve-unknown-fields: true
                    imageRegistryCredentials:
                      description: How to reach the registry.
                      nullable: true
                      properties: *id019
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    issuer: {description: The older form of an attestor's keyless.issuer., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    key: {description: The older form of an attestor's keys.publicKeys., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    mutateDigest: {default: true, description: Whether a tag is pinned to its digest., type: boolean, x-kubernetes-preserve-unknown-fields: true}
                    repository: {description: 'Where the signatures are, if not beside the image.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    required: {default: true, description: Whether every matching image must be verified., type: boolean, x-kubernetes-preserve-unknown-fields: true}
                    roots: {description: The older form of an attestor's keyless.roots., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    skipImageReferences:
                      description: Images to leave out.
                      items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                      nullable: true
                      type: array
                      x-kubernetes-preserve-unknown-fields: true
                    subject: {description: The older form of an attestor's keyless.subject., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    type: {description: 'The form of the signatures. One of: Cosign, SigstoreBundle, Notary.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    useCache: {default: true, description: Whether a recent verification counts., type: boolean, x-kubernetes-preserve-unknown-fields: true}
                    validate:
                      description: A judgement across the named attestations.
                      nullable: true
                      properties:
                        deny:
                          description: Fails when its conditions hold.
                          nullable: true
                          properties: *id016
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        message: {description: What the user is then told., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    verifyDigest: {default: true, description: Whether an image must have a digest., type: boolean, x-kubernetes-preserve-unknown-fields: true}
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
            required: [match, name]
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        schemaValidation: {description: 'Has no effect, here or in Kyverno.', nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
        useServerSideApply: {description: Whether generated objects are written by server-side apply., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
        validationFailureAction: {default: Audit, description: 'The action of rules that have no failureAction. One of: Audit, Enforce, audit, enforce.', type: string, x-kubernetes-preserve-unknown-fields: true}
        validationFailureActionOverrides:
          description: Other actions in some namespaces, for rules that have no failureAction.
          items:
            properties: *id020
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        webhookConfiguration:
          description: How the API server calls Ostiary for this policy.
          nullable: true
          properties:
            failurePolicy: {description: 'Whether an error or an outage denies the request. The default is Fail. One of: Fail, Ignore.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            matchConditions:
              description: CEL tests that must all be true for the policy to run on a request.
              items:
                properties: *id021
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            timeoutSeconds: {description: 'How long the API server waits, from 1 to 30.', nullable: true, type: integer, x-kubernetes-preserve-unknown-fields: true}
          type: object
          x-kubernetes-preserve-unknown-fields: true
        webhookTimeoutSeconds: {description: The older place of webhookConfiguration.timeoutSeconds., nullable: true, type: integer, x-kubernetes-preserve-unknown-fields: true}
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v2beta1: *id022
  GlobalContextEntry:
    v2: &id024
      description: Data that is fetched once and kept, for any policy to read.
      properties:
        apiCall:
          description: A call whose reply is kept.
          nullable: true
          properties:
            data:
              description: The fields of a POST's JSON body.
              items:
                properties: *id004
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            method: {default: GET, description: 'The HTTP method. One of: GET, POST.', type: string, x-kubernetes-preserve-unknown-fields: true}
            refreshInterval: {default: 10m, description: How often the call is made., type: string, x-kubernetes-preserve-unknown-fields: true}
            retryLimit: {default: 3, description: How often a failed call is tried., type: integer, x-kubernetes-preserve-unknown-fields: true}
            service:
              description: An HTTP service that the installation allows.
              nullable: true
              properties: *id023
              required: [url]
              type: object
              x-kubernetes-preserve-unknown-fields: true
            urlPath: {description: A path of the API server. Give this or service., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
          type: object
          x-kubernetes-preserve-unknown-fields: true
        kubernetesResource:
          description: Objects to keep a list of. Give this or apiCall.
          nullable: true
          properties:
            group: {description: The API group., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            namespace: {description: One namespace. The default is all., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            resource: {description: 'The plural name, such as deployments.', type: string, x-kubernetes-preserve-unknown-fields: true}
            version: {description: The API version., type: string, x-kubernetes-preserve-unknown-fields: true}
          required: [resource, version]
          type: object
          x-kubernetes-preserve-unknown-fields: true
        projections:
          description: Named queries on the data.
          items:
            properties:
              jmesPath: {description: The query., type: string, x-kubernetes-preserve-unknown-fields: true}
              name: {description: Policies read it as entry.name., type: string, x-kubernetes-preserve-unknown-fields: true}
            required: [jmesPath, name]
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v2alpha1: *id024
    v2beta1: *id024
  Policy: *id025
  PolicyException:
    v2: &id027
      description: Lifts rules of a ClusterPolicy or a Policy from some requests.
      properties:
        background: {description: Whether the exception counts in the scan too. The default is true., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
        conditions:
          description: The exception counts only if these hold.
          nullable: true
          properties: *id015
          x-kubernetes-preserve-unknown-fields: true
        exceptions:
          description: The rules to lift.
          items:
            properties:
              policyName: {description: 'A ClusterPolicy''s name, or namespace/name for a Policy.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
              ruleNames:
                description: Its rules, which may hold * and ?.
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        match:
          description: The requests to lift them from.
          properties: *id009
          type: object
          x-kubernetes-preserve-unknown-fields: true
        podSecurity:
          description: Lifts only these controls of a podSecurity rule.
          items:
            properties: *id026
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
      required: [exceptions, match]
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v2alpha1: *id027
    v2beta1: *id027
mutations.gatekeeper.sh:
  Assign:
    v1: &id028
      description: Sets a field outside an object's metadata.
      properties:
        applyTo:
          description: The kinds that have this field.
          items:
            properties: &id029
              groups:
                description: API groups, with no wildcards. The core group is "".
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
              kinds:
                description: Kinds.
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
              operations:
                description: 'The kinds of request. The default is both. One of: CREATE, UPDATE, *.'
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
              versions:
                description: API versions.
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        location: {description: 'The field to change, such as spec.containers[name: *].imagePullPolicy.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        match:
          description: The objects to change.
          nullable: true
          properties: &id030
            excludedNamespaces:
              description: Namespaces to leave out.
              items: {type: string, x-kubernetes-preserve-unknown-fields: true}
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            kinds:
              description: The kinds. The default is all.
              items:
                properties:
                  apiGroups:
                    description: API groups. The core group is "", and "*" is any.
                    items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  kinds:
                    description: Kinds, such as Pod, or "*".
                    items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            labelSelector:
              description: The object's labels.
              nullable: true
              properties: *id005
              type: object
              x-kubernetes-preserve-unknown-fields: true
            name: {description: 'The object''s name, which may start or end with *.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            namespaceSelector:
              description: The labels of its namespace.
              nullable: true
              properties: *id005
              type: object
              x-kubernetes-preserve-unknown-fields: true
            namespaces:
              description: Matches only in these namespaces, which may start or end with *.
              items: {type: string, x-kubernetes-preserve-unknown-fields: true}
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            scope: {description: 'Matches only namespaced, or only cluster-scoped, objects. One of: Cluster, Namespaced, *.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            source: {description: 'Real objects, those that an ExpansionTemplate generates, or both. The default is All. One of: All, Original, Generated.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
          type: object
          x-kubernetes-preserve-unknown-fields: true
        parameters:
          description: The value to set.
          nullable: true
          properties:
            assign:
              description: The value.
              nullable: true
              properties: &id032
                externalData:
                  description: A value from a Provider.
                  nullable: true
                  properties:
                    dataSource: {description: 'What is sent as the key. The default is ValueAtLocation, and AssignMetadata needs Username. One of: ValueAtLocation, Username.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    default: {description: The value for UseDefault., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    failurePolicy: {description: 'Whether a failure denies, changes nothing, or assigns the default. The default is Fail. One of: Fail, Ignore, UseDefault.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    provider: {description: The Provider's name., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                fromMetadata:
                  description: A value from the object's metadata.
                  nullable: true
                  properties:
                    field: {description: 'The field to copy. One of: name, namespace.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                value: {description: 'A fixed value. Give this, fromMetadata or externalData.', nullable: true, x-kubernetes-preserve-unknown-fields: true}
              type: object
              x-kubernetes-preserve-unknown-fields: true
            pathTests:
              description: Parts of the location that must, or must not, exist already.
              items:
                properties: &id031
                  condition: {description: 'What must be true of it. One of: MustExist, MustNotExist.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  subPath: {description: The start of the location., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1alpha1: *id028
    v1beta1: *id028
  AssignImage:
    v1alpha1:
      description: Replaces parts of an image reference.
      properties:
        applyTo:
          description: The kinds that have this field.
          items:
            properties: *id029
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        location: {description: 'The field to change, such as spec.containers[name: *].imagePullPolicy.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        match:
          description: The objects to change.
          nullable: true
          properties: *id030
          type: object
          x-kubernetes-preserve-unknown-fields: true
        parameters:
          description: The parts of the image to replace.
          nullable: true
          properties:
            assignDomain: {description: The registry's host., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            assignPath: {description: The repository., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            assignTag: {description: 'A tag that starts with a colon, or a digest that starts with @.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            pathTests:
              description: Parts of the location that must, or must not, exist already.
              items:
                properties: *id031
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
  AssignMetadata:
    v1: &id033
      description: Adds a label or an annotation.
      properties:
        location: {description: 'The field to change, such as spec.containers[name: *].imagePullPolicy.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        match:
          description: The objects to change.
          nullable: true
          properties: *id030
          type: object
          x-kubernetes-preserve-unknown-fields: true
        parameters:
          description: The label or annotation to add, if it is absent.
          nullable: true
          properties:
            assign:
              description: Its text.
              nullable: true
              properties: *id032
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1alpha1: *id033
    v1beta1: *id033
  ModifySet:
    v1: &id034
      description: Adds items to a list, or removes them.
      properties:
        applyTo:
          description: The kinds that have this field.
          items:
            properties: *id029
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        location: {description: 'The field to change, such as spec.containers[name: *].imagePullPolicy.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        match:
          description: The objects to change.
          nullable: true
          properties: *id030
          type: object
          x-kubernetes-preserve-unknown-fields: true
        parameters:
          description: The items to add to the list, or to remove from it.
          nullable: true
          properties:
            operation: {description: 'Whether the items are added or removed. The default is merge. One of: merge, prune.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            pathTests:
              description: Parts of the location that must, or must not, exist already.
              items:
                properties: *id031
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            values:
              description: The items.
              nullable: true
              properties:
                fromList:
                  description: The items.
                  items: {x-kubernetes-preserve-unknown-fields: true}
                  nullable: true
                  type: array
                  x-kubernetes-preserve-unknown-fields: true
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1alpha1: *id034
    v1beta1: *id034
policies.kyverno.io:
  DeletingPolicy: &id050
    v1: &id037
      description: Deletes matching objects on a schedule.
      properties:
        conditions:
          description: An object is kept unless these are all true.
          items:
            properties: *id021
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        deletionPropagationPolicy: {description: 'What becomes of the objects that a deleted one owns. One of: Foreground, Background, Orphan.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        matchConstraints:
          description: The objects to delete.
          nullable: true
          properties: &id040
            excludeResourceRules:
              description: Resources to leave out, even if resourceRules has them.
              items:
                properties: &id035
                  apiGroups:
                    description: API groups, such as apps. The core group is "", and "*" is any.
                    items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  apiVersions:
                    description: API versions, such as v1, or "*".
                    items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  operations:
                    description: 'The kinds of request. The default is CREATE and UPDATE. One of: CREATE, UPDATE, DELETE, CONNECT, *.'
                    items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  resourceNames:
                    description: Matches only objects with these names.
                    items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  resources:
                    description: Plural names in lower case, such as pods or pods/exec, or "*".
                    items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  scope: {description: 'Matches only namespaced, or only cluster-scoped, objects. One of: Cluster, Namespaced, *.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            matchPolicy: {description: 'With Exact, a request in another API version is not matched. The default is Equivalent. One of: Exact, Equivalent.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            namespaceSelector:
              description: Matches only in namespaces with these labels.
              nullable: true
              properties: *id005
              type: object
              x-kubernetes-preserve-unknown-fields: true
            objectSelector:
              description: Matches only if the new or the old object has these labels.
              nullable: true
              properties: *id005
              type: object
              x-kubernetes-preserve-unknown-fields: true
            resourceRules:
              description: The resources to match. One matching entry is enough.
              items:
                properties: *id035
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
        schedule: {description: 'When to delete, in cron syntax.', type: string, x-kubernetes-preserve-unknown-fields: true}
        variables:
          description: Named expressions. Each may read those before it.
          items:
            properties: *id036
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
      required: [schedule]
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1alpha1: *id037
    v1beta1: *id037
  GeneratingPolicy: &id051
    v1: &id041
      description: Creates objects when others are written.
      properties:
        auditAnnotations:
          description: Values to record with each result.
          items:
            properties: *id038
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        evaluation:
          description: When the policy runs, and what becomes of the objects.
          nullable: true
          properties:
            admission:
              description: Whether requests trigger the policy.
              nullable: true
              properties: &id044
                enabled: {default: true, description: Turns it on or off., type: boolean, x-kubernetes-preserve-unknown-fields: true}
              type: object
              x-kubernetes-preserve-unknown-fields: true
            generateExisting:
              description: Whether objects that exist already trigger it too.
              nullable: true
              properties: &id039
                enabled: {default: false, description: Turns it on or off., type: boolean, x-kubernetes-preserve-unknown-fields: true}
              type: object
              x-kubernetes-preserve-unknown-fields: true
            orphanDownstreamOnPolicyDelete:
              description: Whether generated objects stay when the policy is deleted.
              nullable: true
              properties: *id039
              type: object
              x-kubernetes-preserve-unknown-fields: true
            skipBackgroundRequests: {default: true, description: Whether writes by Ostiary's controller leave the policy untriggered., type: boolean, x-kubernetes-preserve-unknown-fields: true}
            synchronize:
              description: Whether generated objects follow changes to the policy, the trigger and the source.
              nullable: true
              properties: *id039
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
        generate:
          description: What to create.
          items:
            properties:
              expression: {description: 'CEL that calls generator.Apply(namespace, objects). Give this or template.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
              template:
                description: The objects, written as YAML.
                nullable: true
                properties:
                  interpolate: {default: none, description: 'With cel, each (( expression )) in them is replaced by its value. One of: none, cel.', type: string, x-kubernetes-preserve-unknown-fields: true}
                  value: {description: One or more YAML documents., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        matchConditions:
          description: CEL tests that must all be true for the policy to apply.
          items:
            properties: *id021
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        matchConstraints:
          description: The requests that the policy is about.
          nullable: true
          properties: *id040
          type: object
          x-kubernetes-preserve-unknown-fields: true
        useServerSideApply: {description: Whether generated objects are written by server-side apply., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
        variables:
          description: Named expressions. Each may read those before it.
          items:
            properties: *id036
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        webhookConfiguration:
          description: How the API server calls Ostiary for this policy.
          nullable: true
          properties: &id046
            timeoutSeconds: {description: 'How long the API server waits, from 1 to 30.', nullable: true, type: integer, x-kubernetes-preserve-unknown-fields: true}
          type: object
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1alpha1: *id041
    v1beta1: *id041
  ImageValidatingPolicy: &id052
    v1: &id047
      description: Checks the signatures and attestations of images.
      properties:
        attestations:
          description: Kinds of signed statement, which expressions read as attestations.NAME.
          items:
            properties:
              intoto:
                description: An in-toto statement.
                nullable: true
                properties:
                  type: {description: Its predicate type., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                type: object
                x-kubernetes-preserve-unknown-fields: true
              name: {description: The name that expressions use., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
              referrer:
                description: A signed artifact that refers to the image, and holds JSON.
                nullable: true
                properties:
                  type: {description: Its artifact type., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        attestors:
          description: Signers, which expressions read as attestors.NAME.
          items:
            properties:
              cosign:
                description: A signer who uses cosign.
                nullable: true
                properties:
                  annotations:
                    additionalProperties: {nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    description: Annotations that the signature must carry.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  certificate:
                    description: A signer known by a certificate.
                    nullable: true
                    properties:
                      cert:
                        description: The signer's certificate, in PEM.
                        nullable: true
                        properties: &id042
                          expression: {description: CEL that gives the text., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          value: {description: The text. Give this or expression., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      certChain:
                        description: The certificates that it must lead to, in PEM.
                        nullable: true
                        properties: *id042
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  ctlog:
                    description: The transparency logs.
                    nullable: true
                    properties:
                      ctLogPubKey: {description: 'The key of the log of certificates, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      insecureIgnoreSCT: {description: Accepts a certificate with no proof of being logged., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                      insecureIgnoreTlog: {description: Accepts a signature that is not in the log., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                      rekorPubKey: {description: 'That log''s key, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      tsaCertChain: {description: 'The certificates of a timestamp authority, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      url: {description: The address of the log of signatures., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  key:
                    description: A signer known by a public key.
                    nullable: true
                    properties:
                      data: {description: 'The key, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      expression: {description: CEL that gives the key., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      hashAlgorithm: {description: 'The hash. The default is sha256. One of: sha224, sha256, sha384, sha512.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      kms: {description: 'The key''s URL, which starts with awskms://, gcpkms://, azurekms://, hashivault:// or k8s://.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  keyless:
                    description: A signer known by an OIDC identity.
                    nullable: true
                    properties:
                      additionalExtensions:
                        additionalProperties: {nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        description: Extensions that the certificate must have.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      identities:
                        description: The signer must be one of these.
                        items:
                          properties:
                            issuer: {description: Its OIDC issuer., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            issuerRegExp: {description: A regular expression for the issuer., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            subject: {description: The identity., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            subjectExpression: {description: CEL that gives a regular expression for the identity., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                            subjectRegExp: {description: A regular expression for the identity., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      roots: {description: 'The root certificates to trust, in PEM.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  source:
                    description: Where the signatures are.
                    nullable: true
                    properties:
                      PullSecrets:
                        description: Another spelling of pullSecrets.
                        items:
                          properties: &id043
                            name: {description: The Secret's name., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      pullSecrets:
                        description: Image pull Secrets for that repository.
                        items:
                          properties: *id043
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                      repository: {description: 'The repository, if the signatures are not beside the image.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      tagPrefix: {description: What their tags start with., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  trustedRoot:
                    description: The content of a Sigstore trusted_root.json.
                    nullable: true
                    properties: *id042
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  tuf:
                    description: A TUF repository that holds the trusted_root.json.
                    nullable: true
                    properties:
                      mirror: {description: Its URL. The default is the public instance's., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      root:
                        description: The root.json to trust at first. The default is the public instance's.
                        nullable: true
                        properties:
                          data: {description: 'Its content, in base64.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                          path: {description: Its file or URL., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              name: {description: The name that expressions use., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
              notary:
                description: A signer who uses Notation.
                nullable: true
                properties:
                  certs:
                    description: The certificates to trust, in PEM.
                    nullable: true
                    properties: *id042
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  tsaCerts:
                    description: Those of timestamp authorities. With them, a timestamp is required.
                    nullable: true
                    properties: *id042
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        auditAnnotations:
          description: Values to record with each result.
          items:
            properties: *id038
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        autogen:
          description: What is derived from the policy.
          nullable: true
          properties:
            podControllers:
              description: The Pod controllers to which a policy for Pods also applies.
              nullable: true
              properties: &id048
                controllers:
                  description: Plural names such as deployments, or RESOURCE.VERSION.GROUP for a custom one. The default is all built-in ones, and an empty list is none.
                  items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                  nullable: true
                  type: array
                  x-kubernetes-preserve-unknown-fields: true
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
        credentials:
          description: How to reach the registry.
          nullable: true
          properties: *id019
          type: object
          x-kubernetes-preserve-unknown-fields: true
        evaluation:
          description: When the policy runs.
          nullable: true
          properties: &id055
            admission:
              description: Whether the policy runs on requests.
              nullable: true
              properties: *id044
              type: object
              x-kubernetes-preserve-unknown-fields: true
            background:
              description: Whether the scan reports on objects that exist already.
              nullable: true
              properties: *id044
              type: object
              x-kubernetes-preserve-unknown-fields: true
            mode: {description: 'With JSON, the policy is about any JSON payload and not about requests. One of: Kubernetes, JSON.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
          type: object
          x-kubernetes-preserve-unknown-fields: true
        failurePolicy: {description: 'Whether an error or an outage denies the request. The default is Fail. One of: Fail, Ignore.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        images:
          description: Where a custom resource or a payload keeps its images.
          items:
            properties:
              expression: {description: CEL that gives a list of images., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
              name: {description: Expressions read the group as images.NAME., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        matchConditions:
          description: CEL tests that must all be true for the policy to apply.
          items:
            properties: *id021
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        matchConstraints:
          description: The requests that the policy is about.
          nullable: true
          properties: *id040
          type: object
          x-kubernetes-preserve-unknown-fields: true
        matchImageReferences:
          description: The images to check. One matching entry is enough.
          items:
            properties:
              expression: {description: 'CEL that is true of the images to check, each read as ref.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
              glob: {description: A pattern for the image. Give this or expression., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        validationActions:
          description: 'What a failure does. Deny refuses the request, Warn tells the user, and Audit only reports. The default is Deny. One of: Deny, Warn, Audit.'
          items: {type: string, x-kubernetes-preserve-unknown-fields: true}
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        validationConfigurations:
          description: What is asked of every matching image.
          nullable: true
          properties:
            mutateDigest: {default: true, description: Whether a tag is pinned to its digest., type: boolean, x-kubernetes-preserve-unknown-fields: true}
            required: {default: true, description: Whether every matching image must be verified., type: boolean, x-kubernetes-preserve-unknown-fields: true}
            verifyDigest: {default: true, description: Whether an image must have a digest., type: boolean, x-kubernetes-preserve-unknown-fields: true}
          type: object
          x-kubernetes-preserve-unknown-fields: true
        validations:
          description: Tests that must all be true.
          items:
            properties: *id045
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        variables:
          description: Named expressions. Each may read those before it.
          items:
            properties: *id036
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        webhookConfiguration:
          description: How the API server calls Ostiary for this policy.
          nullable: true
          properties: *id046
          type: object
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1alpha1: *id047
    v1beta1: *id047
  MutatingPolicy: &id053
    v1: &id049
      description: Changes objects with CEL expressions.
      properties:
        auditAnnotations:
          description: Values to record with each result.
          items:
            properties: *id038
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        autogen:
          description: What is derived from the policy.
          nullable: true
          properties:
            mutatingAdmissionPolicy:
              description: Not needed. Ostiary runs the policy itself.
              nullable: true
              properties: &id054
                enabled: {description: Turns it on or off., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
              type: object
              x-kubernetes-preserve-unknown-fields: true
            podControllers:
              description: The Pod controllers to which a policy for Pods also applies.
              nullable: true
              properties: *id048
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
        evaluation:
          description: When the policy runs.
          nullable: true
          properties:
            admission:
              description: Whether the policy runs on requests.
              nullable: true
              properties: *id044
              type: object
              x-kubernetes-preserve-unknown-fields: true
            background:
              description: Whether the scan reports on objects that exist already.
              nullable: true
              properties: *id044
              type: object
              x-kubernetes-preserve-unknown-fields: true
            mode: {description: 'With JSON, the policy is about any JSON payload and not about requests. One of: Kubernetes, JSON.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            mutateExisting:
              description: Whether stored objects are changed too.
              nullable: true
              properties: *id039
              type: object
              x-kubernetes-preserve-unknown-fields: true
            skipBackgroundRequests: {default: true, description: Whether writes by Ostiary's controller leave the policy untriggered., type: boolean, x-kubernetes-preserve-unknown-fields: true}
            useServerSideApply: {description: Whether an applyConfiguration may replace lists and maps that cannot be merged., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
          type: object
          x-kubernetes-preserve-unknown-fields: true
        failurePolicy: {description: 'Whether an error or an outage denies the request. The default is Fail. One of: Fail, Ignore.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        matchConditions:
          description: CEL tests that must all be true for the policy to apply.
          items:
            properties: *id021
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        matchConstraints:
          description: The requests that the policy is about.
          nullable: true
          properties: *id040
          type: object
          x-kubernetes-preserve-unknown-fields: true
        mutations:
          description: The changes, which are made in order.
          items:
            properties:
              applyConfiguration:
                description: A part of an object, which is merged into the object.
                nullable: true
                properties:
                  expression: {description: 'CEL such as Object{metadata: Object.metadata{labels: {''team'': ''shop''}}}.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                type: object
                x-kubernetes-preserve-unknown-fields: true
              jsonPatch:
                description: A list of JSON patch operations.
                nullable: true
                properties:
                  expression: {description: 'CEL such as [JSONPatch{op: ''add'', path: ''/spec/replicas'', value: 3}].', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                type: object
                x-kubernetes-preserve-unknown-fields: true
              patchType: {description: 'Which of the two other fields holds the change. One of: ApplyConfiguration, JSONPatch.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        reinvocationPolicy: {description: 'With IfNeeded, the policy runs again after others change the object. One of: Never, IfNeeded.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        targetMatchConditions:
          description: A target is left alone unless these are all true.
          items:
            properties: *id021
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        targetMatchConstraints:
          description: Stored objects to change, in place of the request's object.
          nullable: true
          properties:
            excludeResourceRules:
              description: Resources to leave out, even if resourceRules has them.
              items:
                properties: *id035
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
            expression: {description: 'CEL that gives the objects to change. Without it, all that resourceRules names are listed.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            matchPolicy: {description: 'With Exact, a request in another API version is not matched. The default is Equivalent. One of: Exact, Equivalent.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            namespaceSelector:
              description: Matches only in namespaces with these labels.
              nullable: true
              properties: *id005
              type: object
              x-kubernetes-preserve-unknown-fields: true
            objectSelector:
              description: Matches only if the new or the old object has these labels.
              nullable: true
              properties: *id005
              type: object
              x-kubernetes-preserve-unknown-fields: true
            resourceRules:
              description: The resources to match. One matching entry is enough.
              items:
                properties: *id035
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nullable: true
              type: array
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
        variables:
          description: Named expressions. Each may read those before it.
          items:
            properties: *id036
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        webhookConfiguration:
          description: How the API server calls Ostiary for this policy.
          nullable: true
          properties: *id046
          type: object
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1alpha1: *id049
    v1beta1: *id049
  NamespacedDeletingPolicy: *id050
  NamespacedGeneratingPolicy: *id051
  NamespacedImageValidatingPolicy: *id052
  NamespacedMutatingPolicy: *id053
  NamespacedValidatingPolicy: &id058
    v1: &id056
      description: Judges requests with CEL expressions.
      properties:
        auditAnnotations:
          description: Values to record with each result.
          items:
            properties: *id038
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        autogen:
          description: What is derived from the policy.
          nullable: true
          properties:
            podControllers:
              description: The Pod controllers to which a policy for Pods also applies.
              nullable: true
              properties: *id048
              type: object
              x-kubernetes-preserve-unknown-fields: true
            validatingAdmissionPolicy:
              description: Not needed. The screen runs the policy in the API server.
              nullable: true
              properties: *id054
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
        evaluation:
          description: When the policy runs.
          nullable: true
          properties: *id055
          type: object
          x-kubernetes-preserve-unknown-fields: true
        failurePolicy: {description: 'Whether an error or an outage denies the request. The default is Fail. One of: Fail, Ignore.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        matchConditions:
          description: CEL tests that must all be true for the policy to apply.
          items:
            properties: *id021
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        matchConstraints:
          description: The requests that the policy is about.
          nullable: true
          properties: *id040
          type: object
          x-kubernetes-preserve-unknown-fields: true
        validationActions:
          description: 'What a failure does. Deny refuses the request, Warn tells the user, and Audit only reports. The default is Deny. One of: Deny, Warn, Audit.'
          items: {type: string, x-kubernetes-preserve-unknown-fields: true}
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        validations:
          description: Tests that must all be true.
          items:
            properties: *id045
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        variables:
          description: Named expressions. Each may read those before it.
          items:
            properties: *id036
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        webhookConfiguration:
          description: How the API server calls Ostiary for this policy.
          nullable: true
          properties: *id046
          type: object
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1alpha1: *id056
    v1beta1: *id056
  PolicyException:
    v1: &id057
      description: Lifts CEL policies from some requests.
      properties:
        allowedValues:
          description: The policy still runs, and reads these as exceptions.allowedValues.
          items: {type: string, x-kubernetes-preserve-unknown-fields: true}
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        evaluationMode: {description: 'The mode of the policies that it names. One of: Kubernetes, JSON.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        expiresAt: {description: 'When the exception stops counting, such as 2030-05-01T00:00:00Z.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
        images:
          description: The policy still runs, and reads these as exceptions.allowedImages.
          items: {type: string, x-kubernetes-preserve-unknown-fields: true}
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        matchConditions:
          description: CEL tests that must all be true of the requests to lift them from.
          items:
            properties: *id021
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        policyRefs:
          description: The policies to lift.
          items:
            properties:
              kind: {description: 'The policy''s kind, such as ValidatingPolicy.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
              name: {description: 'Its name, with no wildcards.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            type: object
            x-kubernetes-preserve-unknown-fields: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
        properties:
          additionalProperties: {nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
          description: Properties for those results in reports.
          nullable: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
        reportResult: {default: skip, description: 'How reports show a request that it lifted. One of: skip, pass.', type: string, x-kubernetes-preserve-unknown-fields: true}
        validations:
          description: What those requests must satisfy in return.
          items:
            properties: *id045
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
      required: [policyRefs]
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1alpha1: *id057
    v1beta1: *id057
  ValidatingPolicy: *id058
syncset.gatekeeper.sh:
  SyncSet:
    v1alpha1:
      description: Makes objects of some kinds readable in Rego.
      properties:
        gvks:
          description: The kinds of the objects that Rego finds in data.inventory.
          items:
            properties: *id059
            required: [kind, version]
            type: object
            x-kubernetes-preserve-unknown-fields: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
      required: [gvks]
      type: object
      x-kubernetes-preserve-unknown-fields: true
templates.gatekeeper.sh:
  ConstraintTemplate:
    v1:
      description: Rego or CEL that defines a kind of constraint.
      properties:
        crd:
          description: The kind of constraint that the template defines.
          nullable: true
          properties:
            spec:
              description: The constraints' names and parameters.
              nullable: true
              properties:
                names:
                  description: What the constraints are called.
                  nullable: true
                  properties: &id060
                    kind: {description: The constraints' kind. The template's name is this in lower case., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    listKind: {description: Has no effect. It follows from the kind., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    plural: {description: Has no effect. It follows from the kind., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    shortNames:
                      description: Short names for kubectl.
                      items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                      nullable: true
                      type: array
                      x-kubernetes-preserve-unknown-fields: true
                    singular: {description: Has no effect. It follows from the kind., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                validation:
                  description: The parameters that they take.
                  nullable: true
                  properties:
                    legacySchema: {default: false, description: 'Whether the schema may leave types out, and lets unknown parameters through.', type: boolean, x-kubernetes-preserve-unknown-fields: true}
                    openAPIV3Schema: {description: The schema of a constraint's spec.parameters., nullable: true, x-kubernetes-preserve-unknown-fields: true}
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
        targets:
          description: The template's code. There is exactly one target.
          items:
            properties: &id061
              code:
                description: The code by engine. If there is CEL as well as Rego, the CEL runs.
                items:
                  properties:
                    engine: {description: 'The language. K8sNativeValidation is CEL. One of: K8sNativeValidation, Rego.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                    source:
                      description: The code.
                      nullable: true
                      properties:
                        failurePolicy: {description: 'For CEL, whether an error denies the request. The default is Fail. One of: Fail, Ignore.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        generateVAP: {description: Not needed. The screen runs the code in the API server., nullable: true, type: boolean, x-kubernetes-preserve-unknown-fields: true}
                        libs:
                          description: For Rego, the modules that it imports.
                          items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        matchCondition:
                          description: Another spelling of matchConditions.
                          items:
                            properties: *id021
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        matchConditions:
                          description: For CEL, tests that must all be true for the code to apply.
                          items:
                            properties: *id021
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        rego: {description: 'For Rego, a module with a violation rule.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                        validations:
                          description: For CEL, tests that must all be true. They read variables.params and variables.anyObject.
                          items:
                            properties: *id045
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        variables:
                          description: For CEL, named expressions.
                          items:
                            properties: *id036
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                          x-kubernetes-preserve-unknown-fields: true
                        version: {description: 'For Rego, the version of the language. One of: v0, v1.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
              libs:
                description: Rego modules that it imports from data.lib.
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
              operations:
                description: 'The kinds of request. The default is CREATE and UPDATE. One of: CREATE, UPDATE, DELETE, CONNECT, *.'
                items: {type: string, x-kubernetes-preserve-unknown-fields: true}
                nullable: true
                type: array
                x-kubernetes-preserve-unknown-fields: true
              rego: {description: A Rego module with a violation rule. It reads input.review and input.parameters., nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
              target: {description: 'What the code is about. One of: admission.k8s.gatekeeper.sh.', nullable: true, type: string, x-kubernetes-preserve-unknown-fields: true}
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1alpha1: &id062
      description: Rego or CEL that defines a kind of constraint.
      properties:
        crd:
          description: The kind of constraint that the template defines.
          nullable: true
          properties:
            spec:
              description: The constraints' names and parameters.
              nullable: true
              properties:
                names:
                  description: What the constraints are called.
                  nullable: true
                  properties: *id060
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                validation:
                  description: The parameters that they take.
                  nullable: true
                  properties:
                    legacySchema: {default: true, description: 'Whether the schema may leave types out, and lets unknown parameters through.', type: boolean, x-kubernetes-preserve-unknown-fields: true}
                    openAPIV3Schema: {description: The schema of a constraint's spec.parameters., nullable: true, x-kubernetes-preserve-unknown-fields: true}
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
          x-kubernetes-preserve-unknown-fields: true
        targets:
          description: The template's code. There is exactly one target.
          items:
            properties: *id061
            type: object
            x-kubernetes-preserve-unknown-fields: true
          nullable: true
          type: array
          x-kubernetes-preserve-unknown-fields: true
      type: object
      x-kubernetes-preserve-unknown-fields: true
    v1beta1: *id062
