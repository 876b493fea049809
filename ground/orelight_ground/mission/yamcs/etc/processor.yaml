realtime:
  services:
    - class: org.yamcs.StreamTmPacketProvider
    - class: org.yamcs.StreamTcCommandReleaser
    - class: org.yamcs.tctm.StreamParameterProvider
    - class: org.yamcs.algorithms.AlgorithmManager
  config:
    subscribeAll: true
    maxTcSize: 8190
    alarm: {parameterCheck: true, parameterServer: enabled}

Archive:
  services:
    - class: org.yamcs.tctm.ReplayService

ParameterArchive:
  services:
    - class: org.yamcs.tctm.ReplayService

ArchiveRetrieval:
  services:
    - class: org.yamcs.tctm.ReplayService
