# Outside writes in a parallel run.

- name: own-pool-under-two-jobs
  about: A file that a node's own thread pool reads belongs to that node, whatever runs beside it.
  steps:
    - write: {a0.txt: old}
    - cell: |
        %%node imports
        import time
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path
        def read_all():
            with ThreadPoolExecutor(2) as pool:
                return list(pool.map(lambda n: Path(f"a{n}.txt").read_text(), [0]))
    - run: '%config NBGraph.mode = "declare"'
    - cell: |
        %%node load --deps imports
        time.sleep(0.4)
        texts = read_all()
    - cell: |
        %%node other --deps imports
        time.sleep(1)
        other = 1
    - run: "%graph run -j 2"
    - write: {a0.txt: new}
    - run: "%graph run"
      expect: {texts: [new]}

- name: shared-list-under-two-jobs
  about: A node that changes a shared list and appends to a log runs once under -j, and every alias sees the change.
  oracle: false
  steps:
    - run: '%config NBGraph.mode = "declare"'
    - cell: |
        %%node setup
        items = [1]
        order = {"items": items}
    - cell: |
        %%node other
        import time
        time.sleep(1)
    - cell: |
        %%node add --effect
        items.append(2)
        print("x", file=open("log.txt", "a"))
    - cell: |
        %%node again
        items.append(3)
        print("y", file=open("log.txt", "a"))
    - run: "%graph run -j 2"
      expect:
        "(order, open('log.txt').read().split())": [{items: [1, 2, 3]}, [x, y]]
