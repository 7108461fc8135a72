"""The built-in resources that Ostiary itself uses, which need no discovery."""

from ostiary.model.kinds import resource_of

CONFIG_MAPS = resource_of("v1", "ConfigMap")
EVENTS = resource_of("v1", "Event")
NAMESPACES = resource_of("v1", "Namespace")
SECRETS = resource_of("v1", "Secret")
SERVICES = resource_of("v1", "Service")
SERVICE_ACCOUNTS = resource_of("v1", "ServiceAccount")
PODS = resource_of("v1", "Pod")
DEPLOYMENTS = resource_of("apps/v1", "Deployment")
LEASES = resource_of("coordination.k8s.io/v1", "Lease")
CRDS = resource_of("apiextensions.k8s.io/v1", "CustomResourceDefinition")
CLUSTER_ROLES = resource_of("rbac.authorization.k8s.io/v1", "ClusterRole")
ROLE_BINDINGS = resource_of("rbac.authorization.k8s.io/v1", "RoleBinding")
CLUSTER_ROLE_BINDINGS = resource_of("rbac.authorization.k8s.io/v1", "ClusterRoleBinding")
ACCESS_REVIEWS = resource_of("authorization.k8s.io/v1", "SubjectAccessReview")
VALIDATING_WEBHOOKS = resource_of("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
MUTATING_WEBHOOKS = resource_of("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")
