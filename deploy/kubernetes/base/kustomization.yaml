# Replicas that share an S3 bucket. docs/deploy.md shows how to make the secret that they need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
configMapGenerator:
  - name: moonfit
    literals:
      - MOONFIT_STORE=s3://your-bucket/moonfit
      - AWS_REGION=us-east-1
      # For a store other than Amazon's:
      # - AWS_ENDPOINT_URL=https://s3.example.com
