apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: ml}
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: a
        image: trainer:1
        resources:
          limits:
            example.com/a-0: '1'
            example.com/a-1: '1'
            example.com/a-2: '1'
            example.com/a-3: '1'
            example.com/a-4: '1'
            example.com/a-5: '1'
            example.com/a-6: '1'
            example.com/a-7: '1'
            example.com/a-8: '1'
            example.com/a-9: '1'
            example.com/a-10: '1'
            example.com/a-11: '1'
            example.com/a-12: '1'
            example.com/a-13: '1'
            example.com/a-14: '1'
            example.com/a-15: '1'
            example.com/a-16: '1'
      - name: b
        image: trainer:1
        resources:
          limits:
            example.com/b-0: '1'
            example.com/b-1: '1'
            example.com/b-2: '1'
            example.com/b-3: '1'
            example.com/b-4: '1'
            example.com/b-5: '1'
            example.com/b-6: '1'
            example.com/b-7: '1'
            example.com/b-8: '1'
            example.com/b-9: '1'
            example.com/b-10: '1'
            example.com/b-11: '1'
            example.com/b-12: '1'
            example.com/b-13: '1'
            example.com/b-14: '1'
            example.com/b-15: '1'
            example.com/b-16: '1'
