#include "record/importer.h"

const struct importer memrep_importer = {perfdata_recognise, perfdata_open, import_perfdata,
                                         perfdata_close};
