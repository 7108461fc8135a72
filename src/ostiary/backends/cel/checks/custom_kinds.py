"""The plurals of well-known custom kinds, so that a policy about one converts without its CRD."""

from ostiary.ir.match import Kind
from ostiary.model.kinds import guess_plural

# By API group, kinds whose plural is the regular one.
_REGULAR = {
    "argoproj.io": "AnalysisTemplate Application ApplicationSet AppProject CronWorkflow Rollout Workflow "
    "WorkflowTemplate",
    "authorization.openshift.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "autoscaling.k8s.io": "VerticalPodAutoscaler",
    "build.openshift.io": "Build BuildConfig",
    "cert-manager.io": "Certificate CertificateRequest ClusterIssuer Issuer",
    "cilium.io": "CiliumClusterwideNetworkPolicy CiliumNetworkPolicy",
    "cluster.x-k8s.io": "Cluster Machine MachineDeployment MachineSet",
    "config.kio.kasten.io": "Policy PolicyPreset Profile",
    "consul.hashicorp.com": "Mesh",
    "external-secrets.io": "ClusterExternalSecret ClusterSecretStore ExternalSecret SecretStore",
    "gateway.networking.k8s.io": "Gateway GatewayClass GRPCRoute HTTPRoute ReferenceGrant",
    "helm.toolkit.fluxcd.io": "HelmRelease",
    "karpenter.sh": "NodeClaim NodePool",
    "keda.sh": "ScaledJob ScaledObject",
    "kubevirt.io": "VirtualMachine VirtualMachineInstance",
    "kustomize.toolkit.fluxcd.io": "Kustomization",
    "kyverno.io": "CleanupPolicy ClusterCleanupPolicy ClusterPolicy Policy PolicyException",
    "monitoring.coreos.com": "Alertmanager PodMonitor Prometheus PrometheusRule ServiceMonitor",
    "networking.istio.io": "DestinationRule EnvoyFilter Gateway ServiceEntry Sidecar VirtualService",
    "policy.linkerd.io": "AuthorizationPolicy Server ServerAuthorization",
    "project.openshift.io": "Project ProjectRequest",
    "provisioning.cattle.io": "Cluster",
    "route.openshift.io": "Route",
    "security.istio.io": "AuthorizationPolicy PeerAuthentication RequestAuthentication",
    "snapshot.storage.k8s.io": "VolumeSnapshot VolumeSnapshotClass VolumeSnapshotContent",
    "source.toolkit.fluxcd.io": "Bucket GitRepository HelmChart HelmRepository OCIRepository",
    "tekton.dev": "Pipeline PipelineRun Task TaskRun",
    "traefik.io": "IngressRoute Middleware",
    "velero.io": "Backup BackupStorageLocation Restore Schedule",
}


def published_plural(kind: Kind) -> str | None:
    groups = _REGULAR if kind.group == "*" else [kind.group]
    listed = any(kind.kind in _REGULAR.get(group, "").split() for group in groups)
    return guess_plural(kind.kind) if listed else None
