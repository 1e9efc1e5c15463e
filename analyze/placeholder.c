typedef int analyze_layer;
