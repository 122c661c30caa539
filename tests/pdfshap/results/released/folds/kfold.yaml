kfold:
  partitions:
  - datasets:
    - HERA_CC_318GEV_EP-SIGMARED
  - datasets:
    - HERA_CC_318GEV_EM-SIGMARED
