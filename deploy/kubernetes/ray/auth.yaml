# Auth's own pod must be a node of the cluster. With no CPU to offer, it is given no matcher.
apiVersion: apps/v1
kind: Deployment
metadata: {name: auth, namespace: veilface}
spec:
  template:
    spec:
      containers:
        - name: auth
          image: veilface-ray
          command:
            - sh
            - -c
            - ray start --address "$VEILFACE_RAY_ADDRESS" --num-cpus 0 --object-store-memory 100000000 && exec python -m veilface_auth
          env:
            - {name: VEILFACE_RAY_ADDRESS, value: "matchers-head-svc:6379"}
            - {name: VEILFACE_RAY_MATCHERS, value: "2"}
            - {name: RAY_AUTH_MODE, value: token}
            - {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: ray, key: token}}}
          volumeMounts: [{name: shm, mountPath: /dev/shm}]
      # For the object store, which a pod's 64 MB would not hold. KubeRay gives its own pods one.
      volumes: [{name: shm, emptyDir: {medium: Memory, sizeLimit: 256Mi}}]
